_target_: squadxl.layers.DiscreteDropout
p: 0.1
