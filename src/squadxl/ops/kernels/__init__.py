"""The C++ of the fused CPU kernels, and `library`, which compiles and calls it."""
