# Two linear layers with a ReLU between them.
_target_: squadxl.layers.FeedForward
_partial_: true
