# Transformer-XL, sized for a CPU.
defaults:
  - attention: relative  # how self-attention sees positions
  - feed_forward: relu  # each block's feed-forward layer
  - pointer: linear  # the head that scores the answer's start and end
  - _self_

_target_: squadxl.models.TransformerXL
width: 128  # hidden size
heads: 2  # attention heads; must divide the width
depth: 4  # encoder layers
expansion: 2  # the feed-forward layer's hidden size, as a multiple of the width
convolutions: 1  # in each layer
kernel_size: 5  # of the convolutions
segment_length: 128  # most context tokens in a segment; null reads the whole context at once
memory_length: 64  # tokens before a segment that it also attends to
global_memory: false  # true lets the question carry what it finds between all segments
max_distance: 32  # relative positions are clamped to this
causal: false  # true attends to earlier tokens only
dropout: 0.0  # inside the network; dropout.p is the embedding's
verifier: false  # helps decide whether to answer, by comparing the question with the answer's sentence
checkpointing: false  # true recomputes activations, to save memory
