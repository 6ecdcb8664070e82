# @package _global_
# A good Transformer-XL in minutes on a CPU. Start here.
# Cropped contexts pay for the verifier and more updates.
defaults:
  - one_epoch
  - override /model: txl_verified
  - override /augment: [unanswerable, crop]

augment:
  unanswerable:
    share: 0.1
objective:
  unanswerable_weight: 1.2  # with the synthetic ones, they weigh as much in all as at 1.5 without
trainer:
  max_steps: 5000
