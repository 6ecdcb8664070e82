_target_: squadxl.layers.RecurrentPointer
_partial_: true
pooled_null: true
dropout: 0.0  # after its BiLSTM
