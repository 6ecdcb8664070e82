# Makes two passes with their own dropout masks agree.
_target_: squadxl.objectives.RDrop
weight: 1.0  # of the KL divergence between two passes
start: 0.0  # the share of the run that comes before it
