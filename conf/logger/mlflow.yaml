# MLflow; needs squadxl[mlflow].
mlflow:
  _target_: pytorch_lightning.loggers.MLFlowLogger
  experiment_name: squadxl
  tracking_uri: ${oc.env:MLFLOW_TRACKING_URI,sqlite:///mlflow.db}
