# Muon for the wide and deep models.
defaults:
  - muon
  - _self_

lr: 1.5e-3
