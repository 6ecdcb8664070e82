# Contexts cut to two sentences, which trains faster.
# That is about half of each. The run ends on whole ones.
crop:
  _target_: squadxl.augment.Crop
  share: 1.0
  schedule: constant
  until: 0.8
  sentences: 2
