# @package _global_
# Made-up passages that check an installation, with no network.
defaults:
  - override /vectors: random

data:
  source: demo
trainer:
  max_epochs: 1
