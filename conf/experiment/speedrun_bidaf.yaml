# @package _global_
# BiDAF on the speedrun's terms.
defaults:
  - speedrun
  - override /model: bidaf_small
