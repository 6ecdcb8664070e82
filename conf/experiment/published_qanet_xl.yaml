# @package _global_
# A published QANet-XL.
# Bougdal-Lambert and Hedou's QANet-XL, with QANet's recipe: Adam 1e-3, betas 0.8 and 0.999,
# 1,000 warm-up steps, dropout 0.1.
# Our choices: segments and memory of 128 tokens, two-way attention, batch 32, 30 epochs, a linear
# warm-up, BiDAF's clipping and weight averaging, and a pooled null, which draws on every segment.
defaults:
  - override /model: qanet_xl
  - override /embedding: word
  - override /dropout: none
  - override /vectors: glove
  - override /optim: adam

name: ${hydra:runtime.choices.experiment}
model:
  verifier: false
  max_distance: 256  # segment plus memory, so no distance is clamped
optim:
  betas: [0.8, 0.999]
  warmup: 1000
objective:
  unanswerable_weight: 1.0
trainer:
  max_epochs: 30
