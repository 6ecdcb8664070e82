# The word vector, and how the word matches the other text.
_target_: squadxl.layers.Embedding
width: ${model.width}
characters: false  # adds a CNN over each word's spelling
match_features: true
common_words: 1000  # with match features, these get a trainable vector too
tune_words: 0  # this many of the commonest words learn an offset to their frozen vector
