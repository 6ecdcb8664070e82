"""Where a job runs: composing and checking its config, resuming, sweeps and ranks."""
