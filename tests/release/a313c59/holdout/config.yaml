name: txl_small
seed: 0
max_answer_tokens: 15
init_from: null
trust: []
data:
  train: train.json
  dev: null
  test: null
  unlabelled: null
  holdout: 0.3
  language: en
  bundle: null
  dir: data
  cache_dir: data/cache
  fraction: 1.0
  batch_size: 8
  max_context_tokens: 400
  max_question_tokens: 64
  source: squad
objective:
  unanswerable_weight: 1.5
  _target_: squadxl.objectives.SpanLoss
optim:
  optimizer:
    _target_: null
  scheduler:
    _target_: null
  lr_scale: {}
  algorithm: muon
  lr: 0.01
  betas:
  - 0.9
  - 0.98
  weight_decay: 0.05
  warmup: 0.05
  schedule: linear
  average_decay: 0.999
trainer:
  accelerator: cpu
  devices: 1
  num_nodes: 1
  strategy: auto
  precision: 32
  max_epochs: 3
  max_steps: 12
  accumulate_grad_batches: 1
  gradient_clip_val: 5.0
  val_check_interval: 6
  log_every_n_steps: 3
  checkpoint_minutes: 3
  enable_progress_bar: false
  deterministic: false
  compile: false
vectors:
  kind: random
  path: null
  width: 8
  center: train_tokens
augment: {}
logger:
  tensorboard:
    _target_: squadxl.loggers.TensorBoardLogger
embedding:
  _target_: squadxl.layers.Embedding
  width: 8
  characters: false
  match_features: true
  common_words: 10
  tune_words: 0
dropout:
  _target_: squadxl.layers.DiscreteDropout
  p: 0.1
  side: both
  schedule: constant
model:
  attention:
    _target_: squadxl.layers.RelativeAttention
    _partial_: true
  pointer:
    _target_: squadxl.layers.LinearPointer
    _partial_: true
    pooled_null: true
  _target_: squadxl.models.TransformerXL
  width: 8
  heads: 2
  depth: 1
  expansion: 1
  convolutions: 1
  kernel_size: 5
  segment_length: 16
  memory_length: 64
  max_distance: 32
  causal: false
  dropout: 0.0
  checkpointing: false
