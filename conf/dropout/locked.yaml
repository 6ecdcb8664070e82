_target_: squadxl.layers.LockedDropout
p: 0.1
