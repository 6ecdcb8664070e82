# Ends the run when a dev metric stops improving.
# Plain F1 would stop a model that is still leaving the always-abstain score.
early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: dev/NLL
  mode: null  # follows the metric
  patience: 2  # validations, of which a default run has four
  min_delta: 0.0
