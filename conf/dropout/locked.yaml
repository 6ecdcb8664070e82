# Zeroes the same channels at every position.
_target_: squadxl.layers.LockedDropout
p: 0.1
side: both  # or context, or question
schedule: constant  # or rising, from 0 to p over the run, or falling
