# Questions, and some contexts, in lower case, as people type them.
lowercase:
  _target_: squadxl.augment.Lowercase
  share: 0.3
  schedule: constant
  until: 1.0
  context: 0.4
