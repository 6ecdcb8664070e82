# Transformer-XL (Dai et al. 2019): reads in segments, with a memory.
defaults:
  - txl_small
  - _self_
  - override /optim@_global_.optim: muon_large

width: 256  # hidden size
heads: 4  # attention heads; must divide the width
depth: 5  # encoder layers
dropout: 0.1  # inside the network; dropout.p is the embedding's
verifier: true  # helps decide whether to answer, by comparing the question with the answer's sentence
