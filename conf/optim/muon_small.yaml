# Muon for the narrow LSTMs of bidaf_small.
defaults:
  - muon
  - _self_

lr: 5e-3
