# BiDAF, sized for a CPU.
defaults:
  - bidaf
  - _self_
  - override /optim@_global_.optim: muon_small

width: 64  # hidden size
dropout: 0.0  # inside the network; dropout.p is the embedding's
