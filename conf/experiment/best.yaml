# @package _global_
# A deeper Transformer-XL for three epochs. It sees each example again, so it needs regularising.
defaults:
  - override /model: txl_small
  - override /dropout: discrete

name: ${hydra:runtime.choices.experiment}
model:
  depth: 6
  dropout: 0.1
optim:
  weight_decay: 0.1
trainer:
  max_steps: 12000
