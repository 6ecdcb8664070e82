# A SiLU-gated linear unit, with about as many weights as relu.
_target_: squadxl.layers.SwiGLU
_partial_: true
