# @package _global_
# The BiDAF baseline of Stanford's CS224N.
# The CS224N baseline, as both studies trained it: Adadelta 0.5, batch 64, dropout 0.2, clip 5,
# weight averaging at 0.999, 30 epochs.
# Our choice: no embedding dropout, so that the dropout kinds have a plain system to stand against.
# The baseline's code drops elements of its word vectors: for that, add dropout=standard dropout.p=0.2.
defaults:
  - override /model: bidaf
  - override /embedding: word
  - override /dropout: none
  - override /vectors: glove
  - override /optim: adadelta

name: ${hydra:runtime.choices.experiment}
model:
  verifier: false
  dropout: 0.2
  pointer:
    pooled_null: false
    dropout: 0.2
data:
  batch_size: 64
objective:
  unanswerable_weight: 1.0
trainer:
  max_epochs: 30
