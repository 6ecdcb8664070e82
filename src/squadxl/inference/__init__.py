"""Answering questions with a trained model. Nothing here imports Lightning or Hydra."""
