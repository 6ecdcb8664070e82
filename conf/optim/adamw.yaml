# AdamW with warm-up and linear decay.
defaults:
  - muon
  - _self_

algorithm: adamw
lr: 1e-3
