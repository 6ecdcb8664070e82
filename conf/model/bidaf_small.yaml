defaults:
  - bidaf
  - _self_
  - override /optim@_global_.optim: muon_small

width: 64
dropout: 0.0
