# One process on the CPU.
accelerator: cpu
