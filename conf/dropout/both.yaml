# Discrete, then standard.
_target_: squadxl.layers.BothDropout
p: 0.1  # the rate of embedding dropout
discrete_p: null  # null takes p
standard_p: null
side: both  # where it acts: both, context or question
schedule: constant  # constant, rising from 0 to p over the run, or falling
