# Adversarial training on the token vectors.
_target_: squadxl.objectives.FGM
epsilon: 2.0  # the norm of an example's perturbation
start: 0.0  # the share of the run that comes before it
