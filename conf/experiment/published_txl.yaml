# @package _global_
# A published Transformer-XL.
# Sobol Mark's Transformer-XL: causal, word vectors alone, BiDAF's pointer head, Adam 2.5e-4,
# batch 64, 8 epochs.
# Our choices: segments and memory of 128 tokens, a feed-forward layer four times the width,
# dropout 0.1 inside the network, a constant rate, BiDAF's clipping and weight averaging, and a
# pooled null, without which the null slot would see nothing under causal attention.
defaults:
  - override /model: txl
  - override /model/pointer: recurrent
  - override /embedding: word
  - override /dropout: none
  - override /vectors: glove
  - override /optim: adam

name: ${hydra:runtime.choices.experiment}
model:
  depth: 6
  expansion: 4
  memory_length: 128
  verifier: false
  causal: true
  convolutions: 0
  max_distance: 256  # segment plus memory, so no distance is clamped
optim:
  lr: 2.5e-4
data:
  batch_size: 64
objective:
  unanswerable_weight: 1.0
trainer:
  max_epochs: 8
