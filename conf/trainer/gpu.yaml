accelerator: cuda
