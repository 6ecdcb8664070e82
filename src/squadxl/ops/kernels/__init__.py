"""Fused CPU kernels. Each has a twin in plain torch, which runs wherever they do not."""
