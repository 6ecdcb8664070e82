defaults:
  - pointer: recurrent
  - _self_
  - override /optim@_global_.optim: muon_gates

_target_: squadxl.models.BiDAF
width: 100
highway_layers: 2
depth: 2  # of the BiLSTM after the co-attention
dropout: 0.1
