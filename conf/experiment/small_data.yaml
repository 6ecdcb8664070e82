# @package _global_
# Transformer-XL tuned for 2% of SQuAD, with augmentation.
defaults:
  - override /model: txl_small
  - override /dropout: standard
  - override /augment: [cloze, unanswerable]

name: ${hydra:runtime.choices.experiment}
data:
  fraction: 0.02
dropout:
  p: 0.2
optim:
  lr: 5e-3
  weight_decay: ${squadxl.decoupled:0.5}
trainer:
  max_steps: 1800
  val_check_interval: ${.max_steps}  # only the end is scored, so dev chooses no checkpoint
