# Scores depend on the distance between tokens, as in Transformer-XL.
_target_: squadxl.layers.RelativeAttention
_partial_: true
