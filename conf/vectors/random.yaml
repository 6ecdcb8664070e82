kind: random
path: null
width: 300
