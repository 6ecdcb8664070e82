# One GPU if there is one, else the CPU.
accelerator: auto
