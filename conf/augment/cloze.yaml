# Questions made from the paragraphs' own sentences.
# They come first, and fade out.
cloze:
  _target_: squadxl.augment.Cloze
  share: 1.0
  schedule: fade
  until: 1.0
  drop: 0.4
  replace: 0.3
  insert: 1.5
  shuffle: 2.0
