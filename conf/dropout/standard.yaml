# Zeroes single elements.
_target_: squadxl.layers.StandardDropout
p: 0.1
side: both  # where it acts: both, context or question
schedule: constant  # constant, rising from 0 to p over the run, or falling
