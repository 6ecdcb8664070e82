# @package _global_
# Made-up passages that check an installation. They say nothing about SQuAD.
defaults:
  - override /vectors: random

data:
  source: demo
trainer:
  max_epochs: 1
