# Transformer-XL (Dai et al. 2019): reads in segments, with a memory.
defaults:
  - txl_small
  - _self_
  - override /optim@_global_.optim: muon_large

width: 256  # hidden size
heads: 4  # attention heads; must divide the width
depth: 6  # encoder layers
expansion: 4  # the feed-forward layer's hidden size, as a multiple of the width
memory_length: 128  # tokens before a segment that it also attends to
dropout: 0.1  # inside the network; dropout.p is the embedding's
