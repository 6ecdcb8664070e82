# Zeroes whole token vectors.
_target_: squadxl.layers.DiscreteDropout
p: 0.1
side: both  # where it acts: both, context or question
schedule: constant  # constant, rising from 0 to p over the run, or falling
