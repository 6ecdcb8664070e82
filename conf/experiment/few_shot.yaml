# @package _global_
# For about a hundred labelled questions, and more paragraphs in data.unlabelled.
# It trains on cloze questions first, and on the real ones last.
defaults:
  - override /model: bidaf_small
  - override /dropout: standard
  - override /augment: cloze

name: ${hydra:runtime.choices.experiment}
model:
  width: 72
embedding:
  common_words: 100
dropout:
  p: 0.1
augment:
  cloze:
    schedule: constant
    until: 0.85
    # More noise than usual, so that the model cannot get by on matching words.
    drop: 0.5
    replace: 0.5
    insert: 2.5
optim:
  lr: 1e-2
  weight_decay: ${squadxl.decoupled:1.0}
trainer:
  max_steps: 900
  val_check_interval: ${.max_steps}  # only the end is scored, so dev chooses no checkpoint
