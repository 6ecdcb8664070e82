"""The machine and the process: devices, precision, ranks, signals and compiling."""
