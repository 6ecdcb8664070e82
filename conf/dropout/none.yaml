_target_: squadxl.layers.NoDropout
p: 0.0  # ignored, so that grids over kinds and rates compose
