# @package _global_
# BiDAF on the terms of small_data, with as many weights. It scores higher.
defaults:
  - small_data
  - override /model: bidaf_small

model:
  width: 72
augment:
  unanswerable:
    share: 0.35
optim:
  lr: 1e-2
