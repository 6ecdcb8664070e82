kind: glove
path: null  # a text file; null downloads glove.840B.300d (2 GB)
