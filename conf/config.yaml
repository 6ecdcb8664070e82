# The comments here are what `squadxl train --help` prints.
defaults:
  - _self_
  - vectors: spacy  # the frozen word vectors
  - optim: muon  # the optimiser and its schedule; a model may pick another
  - objective: span  # the loss
  - augment: none  # data augmentation; several are a list, as in 'augment=[cloze,crop]'
  - trainer: auto  # the devices
  - callbacks: null  # Lightning callbacks; several are a list
  - logger: tensorboard  # where curves go; several are a list
  - embedding: rich  # what a token's vector is made of
  - dropout: discrete  # the kind of embedding dropout
  - model: txl  # the architecture
  - data: squad  # the data, unless data.train names your own
  - experiment: null  # a whole recipe, which picks from the other groups
  - debug: null  # short runs that find faults
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

name: ${squadxl.default_name:${hydra:runtime.choices.model},${init_from}}
seed: 0  # fixes the weights, the data order and every dropout mask
max_answer_tokens: auto  # the longest answer; auto covers 99% of those in training, and 30 at least
init_from: null  # a run, checkpoint, export or hf:NAME to fine-tune
trust: []  # classes from outside squadxl that init_from may be built of

data:
  train: null  # your own file or files, in place of the source's
  dev: null  # your own file, which chooses the best checkpoint
  test: null  # scored once at the end; +data.tests.NAME=FILE adds named ones
  unlabelled: null  # more paragraphs for augment=cloze
  holdout: 0.1  # the share of data.train that stands in for a missing data.dev
  overfit: false  # true also trains on questions that dev or a test set has
  language: null  # English; text in another language needs its code, such as de
  bundle: null  # a file from squadxl prepare, in place of data and vectors
  dir: data  # for downloads
  cache_dir: ${oc.env:SQUADXL_CACHE,${data.dir}/cache}
  fraction: 1.0  # the share of the training paragraphs; with one seed, a larger share includes a smaller
  batch_size: 32  # over all devices
  max_context_tokens: 400  # longer contexts are trained on in windows
  tokens_per_example: 1024  # a batch of longer contexts holds fewer of them
  negatives: 0.25  # the share of long or fine-tuning examples shown without their answer
  max_question_tokens: 512  # a longer question is refused
  workers: auto  # processes that augment ahead of the update; auto is up to 4 beside a GPU

objective:
  # A third of SQuAD's training questions are unanswerable, and half of dev.
  unanswerable_weight: 1.5  # of unanswerable questions in the loss

optim:
  optimizer:
    _target_: null  # any torch optimiser, in place of optim.algorithm
  scheduler:
    _target_: null  # any torch scheduler, in place of optim.warmup and .schedule
  lr_scale: {}  # factors on optim.lr, by a pattern of parameter names

# +trainer.KEY=VALUE passes any other argument to Lightning's Trainer.
trainer:
  accelerator: auto  # cpu or gpu; auto takes a GPU where there is one
  devices: 1  # a count, a list of GPU numbers, or auto
  jobs_per_gpu: 1  # jobs of a sweep that share each card
  num_nodes: 1  # as torchrun or srun has started them
  strategy: auto  # ddp_find_unused_parameters_true is for a model with unused weights
  precision: auto  # bf16-mixed where the hardware has it; 32-true is fp32
  max_epochs: 3  # the length of the run
  max_steps: null  # the length in updates, in place of max_epochs
  accumulate_grad_batches: 1  # batches in one update
  gradient_clip_val: 5.0  # the largest gradient norm
  val_check_interval: null  # updates, or a share of an epoch; null is each epoch, and 4 times at least
  log_every_n_steps: 20  # updates between the points of the training curves
  checkpoint_minutes: 3  # between saves of last.ckpt
  enable_progress_bar: true
  deterministic: false  # repeatable kernels on CUDA
  compile: false  # torch.compile, with CUDA graphs on a GPU

hydra:
  output_subdir: null  # Hydra would rewrite it even for a job that is then refused
  run:
    dir: runs/${now:%Y%m%d-%H%M%S-%f}-${name}
  sweep:
    dir: runs/${now:%Y%m%d-%H%M%S-%f}-sweep
    subdir: ${squadxl.job_name:${hydra.overrides.task}}
  callbacks:
    sweep:
      _target_: squadxl.launch.sweep_callback.SweepCallback
