# @package _global_
# The speedrun for whole articles and papers, in about twice its time.
# Most of the run sees the few sentences of an article that are most like the question, which is
# cheap. Its end sees whole paragraphs.
defaults:
  - speedrun
  - override /augment: none

augment:
  unanswerable:
    _target_: squadxl.augment.Unanswerable
    share: 0.1
    swap: 1.0
    swap_common: 0.4
    negate: 0.2
    antonym: 1.0
  confusers:
    _target_: squadxl.augment.Document
    share: 0.5
    start: 0.1
    until: 0.8
    tokens: 700
    confusing: 6
    leave_out: 0.08
  crop:
    _target_: squadxl.augment.Crop
    share: 1.0
    until: 0.8
    sentences: 4
  document:
    _target_: squadxl.augment.Document
    share: 0.5
    start: 0.8
    tokens: 700
    confusing: 3
    leave_out: 0.08
  lowercase:
    _target_: squadxl.augment.Lowercase
    share: 0.3
    context: 0.4
data:
  max_context_tokens: 8192
objective:
  unanswerable_weight: 1.1
