# Muon for the wide and deep models.
defaults:
  - muon
  - _self_

lr: 2e-3
weight_decay: 0.4  # with less, they overfit from the second epoch
