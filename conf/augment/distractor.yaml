# A sentence that resembles the question and does not answer it.
distractor:
  _target_: squadxl.augment.Distractor
  share: 0.15
  schedule: constant
  until: 1.0
  change: 0.7
