# @package _global_
# The paragraph among others of its article, for reading long texts.
augment:
  document:
    _target_: squadxl.augment.Document
    share: 0.5
    schedule: constant
    start: 0.0
    until: 1.0
    tokens: 700
    confusing: 2
    leave_out: 0.1
    unanswerable: 0.3
data:
  max_context_tokens: 1024  # so that the joined paragraphs are read in one piece
