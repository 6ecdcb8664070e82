# Muon for wide LSTMs.
defaults:
  - muon
  - _self_

split_gates: true  # orthogonalise each gate's weights alone, which is about half the work
