# Also learns from the probabilities of other runs.
_target_: squadxl.objectives.Distillation
teachers: ???  # a list of runs, checkpoints, exports or hf:NAME
weight: 0.5  # of the teachers; the labels get the rest
temperature: 2.0
trust: ${trust}
