_target_: squadxl.layers.AbsoluteAttention
_partial_: true
