"""The parts of one training run, which run.py puts together."""
