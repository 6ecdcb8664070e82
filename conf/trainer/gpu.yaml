# One GPU, or an error.
accelerator: cuda
