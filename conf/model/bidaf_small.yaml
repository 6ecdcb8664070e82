# BiDAF, sized for a CPU.
defaults:
  - bidaf
  - _self_
  - override /optim@_global_.optim: muon_small

width: 64  # hidden size
dropout: 0.0  # inside the network; dropout.p is the embedding's
verifier: false  # helps decide whether to answer, by comparing the question with the answer's sentence
