# @package _global_
# Sobol Mark's Transformer-XL, dropping single elements of the embedding at 0.1.
defaults:
  - published_txl
  - override /dropout: standard
