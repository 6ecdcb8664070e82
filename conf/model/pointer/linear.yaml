# One linear layer each for the answer's start and end.
_target_: squadxl.layers.LinearPointer
_partial_: true
pooled_null: true  # the no-answer score also reads the states that the pointers pick
