_target_: squadxl.layers.LinearPointer
_partial_: true
pooled_null: true
