# @package _global_
# The best score: a larger speedrun, for six epochs.
# It sees each example again, so it needs regularising.
defaults:
  - speedrun
  - override /dropout: standard

model:
  width: 192
  heads: 4
  depth: 6
  dropout: 0.1
augment:
  unanswerable:
    share: 0.15
  crop:
    until: 0.75
optim:
  lr: 2e-3
  weight_decay: 0.35
trainer:
  max_steps: 24000
  val_check_interval: 4000
