# @package _global_
# The speedrun for whole articles and papers, in under twice its time.
# It begins on cropped contexts, which are cheap, and ends on joined paragraphs.
defaults:
  - speedrun
  - override /augment: [unanswerable, crop, document, lowercase]

augment:
  crop:
    until: 0.68
  document:
    start: 0.68
    share: 0.6
    tokens: 600
    confusing: 4
    leave_out: 0.2
    unanswerable: 0.25
objective:
  unanswerable_weight: 0.8  # most joined questions are answerable, so most of the others are not
