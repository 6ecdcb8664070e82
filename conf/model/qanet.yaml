# QANet (Yu et al. 2018): convolutions and self-attention, no recurrence.
defaults:
  - attention: absolute  # how self-attention sees positions
  - feed_forward: relu  # each block's feed-forward layer
  - pointer: linear  # the head that scores the answer's start and end
  - _self_

_target_: squadxl.models.QANet
width: 128  # hidden size
heads: 8  # attention heads; must divide the width
expansion: 1  # the feed-forward layer's hidden size, as a multiple of the width
highway_layers: 2  # after the embedding
input_convolutions: 4  # the one block that encodes context and question
input_kernel_size: 7
depth: 7  # blocks that run three times
convolutions: 2  # in each block
kernel_size: 5  # of the convolutions
segment_length: null  # most context tokens in a segment; null reads the whole context at once
memory_length: 0  # tokens before a segment that it also attends to
max_distance: 32  # relative positions are clamped to this
causal: false  # true attends to earlier tokens only
dropout: 0.1  # inside the network; dropout.p is the embedding's
verifier: true  # helps decide whether to answer, by comparing the question with the answer's sentence
stochastic_depth: 0.1  # the chance of skipping the last sublayer
checkpointing: false  # true recomputes activations, to save memory
