# Muon for the wide and deep models.
defaults:
  - muon
  - _self_

lr: 2e-3
# With less, txl overfits from the second epoch.
weight_decay: ${squadxl.decoupled:0.4}  # on matrices only; by default, Muon and AdamW alone have it
