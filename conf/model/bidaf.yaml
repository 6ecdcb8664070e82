# BiDAF (Seo et al. 2017): BiLSTMs around a co-attention.
defaults:
  - pointer: recurrent  # the head that scores the answer's start and end
  - _self_
  - override /optim@_global_.optim: muon_gates

_target_: squadxl.models.BiDAF
width: 100  # hidden size
highway_layers: 2  # after the embedding
depth: 2  # layers of the BiLSTM after the co-attention
dropout: 0.1  # inside the network; dropout.p is the embedding's
verifier: true  # helps decide whether to answer, by comparing the question with the answer's sentence
