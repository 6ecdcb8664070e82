from contextlib import nullcontext

explaining_hydra = watching_sweep = nullcontext
