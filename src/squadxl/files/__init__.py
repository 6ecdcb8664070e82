"""Writing files safely: atomic writes, the guard against overwriting, and the cache."""
