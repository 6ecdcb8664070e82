_target_: squadxl.layers.WordTypeDropout
p: 0.1
