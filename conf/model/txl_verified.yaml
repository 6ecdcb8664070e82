# txl_small, with a verifier that helps decide whether to answer.
defaults:
  - txl_small
  - _self_

verifier: true  # helps decide whether to answer, by comparing the question with the answer's sentence
