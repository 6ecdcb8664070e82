# @package _global_
# Bougdal-Lambert and Hedou's BiDAF with characters.
# Our choice: a CNN of kernel 5 over a word's first 16 bytes, added to its projected vector.
defaults:
  - published_bidaf
  - override /embedding: word_char
