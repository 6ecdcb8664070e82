# @package _global_
# Two updates and two dev batches, to find a crash.
trainer:
  fast_dev_run: 2
