"""From a tokenised corpus to batches: their order, padding and segments."""
