# @package _global_
# The best score: a larger speedrun, for six epochs.
# It sees each example again, so it needs regularising.
defaults:
  - speedrun
  - override /model: txl
  - override /dropout: standard

model:
  width: 192
  depth: 6
augment:
  unanswerable:
    share: 0.15
  crop:
    until: 0.75
optim:
  weight_decay: ${squadxl.decoupled:0.35}
trainer:
  max_steps: 24000
  val_check_interval: 4000
