# GloVe 840B, a download of 2 GB.
kind: glove
path: null
