# @package _global_
# The BiDAF of the study of levers.
defaults:
  - levers_txl
  - override /model: bidaf_small

model:
  width: 64
