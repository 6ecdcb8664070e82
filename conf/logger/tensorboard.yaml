# Event files in the run folder.
tensorboard:
  _target_: squadxl.loggers.TensorBoardLogger
