# Two processes that share the cores.
accelerator: cpu
devices: 2
