# A pretrained encoder like BERT; needs the extra hf.
defaults:
  - _self_
  - override /optim@_global_.optim: adamw_pretrained
  - override /embedding@_global_.embedding: pieces
  - override /dropout@_global_.dropout: none

_target_: squadxl.models.Pretrained
name: FacebookAI/roberta-base  # a name on the Hugging Face hub, or a folder
revision: null  # a commit, tag or branch on the hub
window: 384  # the most word pieces that are read at once, with the question
dropout: 0.1  # inside the network; dropout.p is the embedding's
checkpointing: false  # true recomputes activations, to save memory
