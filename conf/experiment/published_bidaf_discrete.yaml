# @package _global_
# Sobol Mark's BiDAF, dropping whole token vectors at 0.1.
defaults:
  - published_bidaf
  - override /dropout: discrete
