# @package _global_
# The dropout study's BiDAF on 10% of the paragraphs.
defaults:
  - study_10_percent
  - override /model: bidaf_small
