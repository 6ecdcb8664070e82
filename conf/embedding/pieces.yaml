# The word pieces of model=pretrained.
_target_: squadxl.layers.PieceEmbedding
