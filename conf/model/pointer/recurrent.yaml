# One more BiLSTM before the end pointer, as in BiDAF.
_target_: squadxl.layers.RecurrentPointer
_partial_: true
pooled_null: true  # the no-answer score also reads the states that the pointers pick
dropout: 0.0  # after its BiLSTM
