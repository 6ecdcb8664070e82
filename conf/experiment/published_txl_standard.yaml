# @package _global_
# published_txl, dropping single elements at 0.1.
defaults:
  - published_txl
  - override /dropout: standard
