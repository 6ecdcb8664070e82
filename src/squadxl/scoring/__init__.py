"""From logits to spans, and from strings to scores."""
