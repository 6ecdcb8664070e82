# @package _global_
# Sobol Mark's Transformer-XL, dropping whole token vectors at 0.1.
defaults:
  - published_txl
  - override /dropout: discrete
