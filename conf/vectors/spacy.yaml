# spaCy's en_core_web_lg, for English.
kind: spacy
path: null  # a spaCy model's folder or a text file; null downloads
