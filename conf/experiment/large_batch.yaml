# @package _global_
# 256 examples an update, for GPUs.
# That keeps one busy, or gives eight 32 each.
defaults:
  - override /model: txl_small
  - override /dropout: discrete

name: ${hydra:runtime.choices.experiment}
data:
  batch_size: 256
optim:
  lr: 8e-3  # batch 32's, times about the square root of 8
  weight_decay: ${squadxl.decoupled:0.2}  # it acts once an update, and there are an eighth as many
