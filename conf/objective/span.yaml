# The NLL of the answer's start and end.
_target_: squadxl.objectives.SpanLoss
