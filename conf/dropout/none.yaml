# No embedding dropout.
_target_: squadxl.layers.NoDropout
# All ignored, so that grids over kinds and rates compose.
p: 0.0
side: both
schedule: constant
