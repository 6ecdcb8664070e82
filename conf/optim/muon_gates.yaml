# Muon for wide LSTMs.
defaults:
  - muon
  - _self_

# So that lr times weight_decay is the same as in muon_large.
weight_decay: ${squadxl.decoupled:0.27}  # on matrices only; by default, Muon and AdamW alone have it
split_gates: true  # orthogonalise each gate's weights alone, which is about half the work
