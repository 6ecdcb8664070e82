# Zeroes every occurrence of a word.
_target_: squadxl.layers.WordTypeDropout
p: 0.1
side: both  # where it acts: both, context or question
schedule: constant  # constant, rising from 0 to p over the run, or falling
