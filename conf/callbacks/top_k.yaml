# Keeps the three best checkpoints.
# Writes checkpoints/top_k/examples-N.ckpt, where N is the step of the curves.
top_k:
  _target_: pytorch_lightning.callbacks.ModelCheckpoint
  monitor: dev/best_F1
  mode: null  # follows the metric
  save_top_k: 3
  filename: examples-{step}
  auto_insert_metric_name: false
  enable_version_counter: false
