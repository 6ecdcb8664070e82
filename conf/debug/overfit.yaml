# @package _global_
# The same two batches, until train/NLL is near zero.
trainer:
  overfit_batches: 2
  max_steps: 100
  val_check_interval: ${.max_steps}
  log_every_n_steps: 10
