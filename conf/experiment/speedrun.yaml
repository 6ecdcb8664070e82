# @package _global_
# A Transformer-XL for a few minutes on a CPU. It sees no example twice, so dropout only slows it.
defaults:
  - override /model: txl_small
  - override /dropout: none

name: ${hydra:runtime.choices.experiment}
trainer:
  max_steps: 4000
