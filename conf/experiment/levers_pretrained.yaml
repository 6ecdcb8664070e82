# @package _global_
# A small pretrained encoder, on the terms of the study of levers.
defaults:
  - override /model: pretrained

name: ${hydra:runtime.choices.experiment}
model:
  name: sentence-transformers/all-MiniLM-L6-v2
  dropout: 0.0
data:
  fraction: 0.02
  batch_size: 16  # twice the updates for the same work, which reads better on this little data
trainer:
  precision: 32-true  # so that runs from processors with and without bf16 can be compared
  max_steps: 500
  val_check_interval: ${.max_steps}  # only the end is scored, so dev chooses no checkpoint
