# Sinusoidal positions are added to each block's input, as in QANet.
_target_: squadxl.layers.AbsoluteAttention
_partial_: true
