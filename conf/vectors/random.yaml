# Drawn from each word's spelling; no download.
kind: random
path: null
width: 300
