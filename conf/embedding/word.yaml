# The word vector alone.
_target_: squadxl.layers.Embedding
width: ${model.width}
characters: false
match_features: false
common_words: 1000  # with match features, these get a trainable vector too
tune_words: 0  # this many of the commonest words learn an offset to their frozen vector
