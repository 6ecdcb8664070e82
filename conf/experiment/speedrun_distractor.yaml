# @package _global_
# The speedrun, hardened against distracting sentences.
defaults:
  - speedrun
  - override /augment: [unanswerable, distractor, crop]

augment:
  distractor:
    share: 0.25
