# @package _global_
# published_txl, dropping whole token vectors at 0.1.
defaults:
  - published_txl
  - override /dropout: discrete
