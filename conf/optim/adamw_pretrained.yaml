# AdamW for fine-tuning a pretrained encoder.
algorithm: adamw
lr: auto  # by the encoder's width: 1.5e-4 at 384, and 3.75e-5 at 768
betas: [0.9, 0.999]
weight_decay: ${squadxl.decoupled:0.01}
warmup: 0.1
schedule: linear
average_decay: 0.999
