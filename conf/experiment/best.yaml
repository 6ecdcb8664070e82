# @package _global_
# The best score: a deeper speedrun, for over four epochs.
# It sees each example again, so it needs regularising.
defaults:
  - speedrun
  - override /dropout: discrete

model:
  depth: 6
  dropout: 0.1
augment:
  unanswerable:
    share: 0.15
  crop:
    until: 0.75
optim:
  weight_decay: ${squadxl.decoupled:0.15}
trainer:
  max_steps: 18000
  val_check_interval: 3000
