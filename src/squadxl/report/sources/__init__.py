"""Step 1: find runs and predictions, read their scores, and group seeds into named settings."""
