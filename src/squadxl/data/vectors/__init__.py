"""Frozen word vectors: finding, reading and looking them up."""
