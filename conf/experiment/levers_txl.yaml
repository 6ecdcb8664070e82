# @package _global_
# The Transformer-XL of the study of levers, as large as its BiDAF.
# scripts/experiments/design.py sets the levers.
defaults:
  - override /model: txl_small
  - override /dropout: none

name: ${hydra:runtime.choices.experiment}
model:
  width: 112
data:
  fraction: 0.02
trainer:
  precision: 32-true  # so that runs from processors with and without bf16 can be compared
  max_steps: 400
  val_check_interval: ${.max_steps}  # only the end is scored, so dev chooses no checkpoint
