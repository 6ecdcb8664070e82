# AdamW with no weight decay, at a constant rate, as the published transformers had it.
algorithm: adamw
lr: 1e-3
betas: [0.9, 0.999]
weight_decay: 0.0
warmup: 0
schedule: constant
average_decay: 0.999
