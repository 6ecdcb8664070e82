# csv/version_N/metrics.csv, with a new N for each start.
csv:
  _target_: pytorch_lightning.loggers.CSVLogger
  name: csv
