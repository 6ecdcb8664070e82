# The span loss, with smoothed labels.
_target_: squadxl.objectives.LabelSmoothing
smoothing: 0.1
