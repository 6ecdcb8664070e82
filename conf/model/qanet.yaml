defaults:
  - attention: absolute
  - pointer: linear
  - _self_

_target_: squadxl.models.QANet
width: 128
heads: 8
expansion: 1  # of the feed-forward layer
highway_layers: 2
input_convolutions: 4  # the one block that encodes context and question
input_kernel_size: 7
depth: 7  # the blocks that run three times
convolutions: 2
kernel_size: 5
segment_length: null
memory_length: 0
max_distance: 32
causal: false
dropout: 0.1
stochastic_depth: 0.1
checkpointing: false
