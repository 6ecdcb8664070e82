# Every GPU of this machine, or what torchrun or srun has started.
accelerator: cuda
devices: auto
