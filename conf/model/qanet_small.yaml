# QANet, sized for a CPU.
defaults:
  - qanet
  - _self_

width: 96  # hidden size
heads: 2  # attention heads; must divide the width
expansion: 2  # the feed-forward layer's hidden size, as a multiple of the width
input_convolutions: 2
depth: 2  # blocks that run three times
convolutions: 1  # in each block
dropout: 0.0  # inside the network; dropout.p is the embedding's
verifier: false  # helps decide whether to answer, by comparing the question with the answer's sentence
stochastic_depth: 0.0  # the chance of skipping the last sublayer
