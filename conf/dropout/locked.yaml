# Zeroes the same channels at every position.
_target_: squadxl.layers.LockedDropout
p: 0.1
side: both  # where it acts: both, context or question
schedule: constant  # constant, rising from 0 to p over the run, or falling
