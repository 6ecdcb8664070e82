"""From text to tokens, sentences and word features, in each language."""
