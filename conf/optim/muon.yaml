# Muon with warm-up and linear decay.
algorithm: muon  # muon (for matrices, with AdamW for the other weights), adamw or adadelta
lr: 3e-3  # the peak learning rate
betas: [0.9, 0.98]  # of AdamW
weight_decay: ${squadxl.decoupled:0.05}  # on matrices only; by default, Muon and AdamW alone have it
warmup: 0.05  # a share of the run, or a count of updates
schedule: linear  # the decay: linear, cosine or constant
average_decay: 0.999  # of the moving average of the weights, which is scored
