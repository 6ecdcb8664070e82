# QANet-XL, sized for a CPU.
defaults:
  - qanet_small
  - _self_
  - override attention: relative  # how self-attention sees positions

segment_length: 128  # most context tokens in a segment; null reads the whole context at once
memory_length: 64  # tokens before a segment that it also attends to
