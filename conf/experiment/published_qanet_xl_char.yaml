# @package _global_
# Bougdal-Lambert and Hedou's QANet-XL with characters.
# Our choice: a CNN of kernel 5 over a word's first 16 bytes, added to its projected vector.
defaults:
  - published_qanet_xl
  - override /embedding: word_char
