defaults:
  - txl_small
  - _self_
  - override /optim@_global_.optim: muon_large

width: 256
heads: 4
depth: 6
expansion: 4
memory_length: 128
dropout: 0.1
