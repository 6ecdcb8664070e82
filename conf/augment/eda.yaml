# Words deleted, swapped, or replaced by similar ones.
eda:
  _target_: squadxl.augment.EDA
  share: 0.5
  schedule: constant
  until: 1.0
  delete: 0.05
  swap: 0.05
  replace: 0.1
  side: both
