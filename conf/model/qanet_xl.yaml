defaults:
  - qanet
  - _self_
  - override attention: relative

segment_length: 128
memory_length: 128
