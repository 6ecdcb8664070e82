_target_: squadxl.layers.RelativeAttention
_partial_: true
