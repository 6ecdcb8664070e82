# @package _global_
# The plain Transformer-XL, for just under one epoch.
# It sees no example twice, so dropout only slows it.
defaults:
  - override /model: txl_small
  - override /dropout: none

name: ${hydra:runtime.choices.experiment}
trainer:
  max_steps: 4000
