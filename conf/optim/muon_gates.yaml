# Muon for wide LSTMs.
defaults:
  - muon
  - _self_

weight_decay: 0.27  # times the rate, that of muon_large
split_gates: true  # orthogonalise each gate's weights alone, which is about half the work
