"""Training a model, on one device or several, and sweeping over many."""
