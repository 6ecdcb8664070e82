kind: spacy
path: null  # a spaCy model's folder; null finds or downloads en_core_web_lg
