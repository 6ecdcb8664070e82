# Adadelta, as the published BiDAF was trained.
defaults:
  - adam
  - _self_

algorithm: adadelta
lr: 0.5
betas: null
