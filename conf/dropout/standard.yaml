_target_: squadxl.layers.StandardDropout
p: 0.1
