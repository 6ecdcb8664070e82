# QANet with Transformer-XL's relative attention and memory.
defaults:
  - qanet
  - _self_
  - override attention: relative  # how self-attention sees positions

segment_length: 128  # most context tokens in a segment; null reads the whole context at once
memory_length: 128  # tokens before a segment that it also attends to
