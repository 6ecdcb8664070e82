"""One module an operation. Each picks torch, a C++ kernel or the GPU path, so layers never ask.

`_Kernel` in NAME.py calls kernels/NAME.cpp, and tests hold it equal to the torch path beside it.
The GPU path is taken on every device but the CPU, so that it can be checked on `meta`.
"""
