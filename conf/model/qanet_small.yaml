defaults:
  - qanet
  - _self_

width: 96
heads: 2
expansion: 2
input_convolutions: 2
depth: 2
convolutions: 1
dropout: 0.0
stochastic_depth: 0.0
