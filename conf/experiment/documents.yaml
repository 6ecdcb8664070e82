# @package _global_
# The speedrun for whole articles and papers, in about twice its time.
# It begins on cropped contexts, which are cheap, and ends on joined paragraphs.
defaults:
  - speedrun
  - override /augment: [unanswerable, crop, document, lowercase]

augment:
  crop:
    until: 0.68
  document:
    start: 0.68
    tokens: 1000
    confusing: 3
    leave_out: 0.2
    unanswerable: 0.25
objective:
  unanswerable_weight: 0.7  # most joined questions are answerable, so most of the others are not
