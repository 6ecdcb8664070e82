# @package _global_
# QANet-XL on the speedrun's terms.
defaults:
  - speedrun
  - override /model: qanet_xl_small
