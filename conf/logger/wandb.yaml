# Weights & Biases; needs squadxl[wandb].
wandb:
  _target_: pytorch_lightning.loggers.WandbLogger
  project: squadxl
  offline: false
  group: null
