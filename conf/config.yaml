defaults:
  - _self_
  - vectors: spacy
  - optim: muon
  - objective: span
  - augment: none
  - trainer: auto
  - callbacks: null
  - logger: tensorboard
  - embedding: rich
  - dropout: discrete
  - model: txl
  - data: squad
  - experiment: null
  - debug: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

name: ${squadxl.default_name:${hydra:runtime.choices.model},${init_from}}
seed: 0
max_answer_tokens: auto  # enough for 99% of the training answers, and 30 at least
init_from: null  # a run, checkpoint or export to fine-tune
trust: []  # classes from outside squadxl that init_from may be built of

data:
  train: null  # your own file or files, in place of the source's
  dev: null
  test: null  # +data.tests.NAME=FILE adds named ones
  unlabelled: null  # more paragraphs for augment=cloze
  holdout: 0.1  # the share of data.train's paragraphs that stands in for a missing data.dev
  overfit: false  # true also trains on questions that dev or a test set has
  language: null  # English; text in another language is refused until this names it
  bundle: null  # a file from squadxl.prepare, in place of all the data and vectors
  dir: data  # for downloads
  cache_dir: ${oc.env:SQUADXL_CACHE,${data.dir}/cache}
  fraction: 1.0  # of the training paragraphs
  batch_size: 32  # over all devices
  max_context_tokens: 400  # longer contexts are trained on in windows
  max_question_tokens: 512  # a longer question is refused

objective:
  unanswerable_weight: 1.5  # a third of SQuAD's training questions are unanswerable, and half of dev

optim:
  optimizer:
    _target_: null  # any torch optimiser, in place of optim.algorithm
  scheduler:
    _target_: null  # any torch scheduler, in place of optim.warmup and optim.schedule
  lr_scale: {}  # factors on optim.lr, by a pattern of parameter names
  unanswerable_weight: null  # an earlier name of objective.unanswerable_weight

trainer:  # +trainer.KEY=VALUE passes any other argument to Lightning's Trainer
  accelerator: auto
  devices: 1
  num_nodes: 1
  strategy: auto
  precision: auto
  max_epochs: 3
  max_steps: null  # counts updates, and overrides max_epochs
  accumulate_grad_batches: 1
  gradient_clip_val: 5.0
  val_check_interval: null  # updates, or a share of an epoch; null is each epoch, 4 a run at least
  log_every_n_steps: 20
  checkpoint_minutes: 3
  enable_progress_bar: true
  deterministic: false  # only matters on CUDA
  compile: false  # torch.compile, with CUDA graphs on a GPU

hydra:
  output_subdir: null  # Hydra would rewrite it even for a job that is then refused
  run:
    dir: runs/${now:%Y%m%d-%H%M%S-%f}-${name}
  sweep:
    dir: runs/${now:%Y%m%d-%H%M%S-%f}-sweep
    subdir: ${squadxl.job_name:${hydra.overrides.task}}
  help:
    template: |
      Train a reader on SQuAD 2.0, or sweep over several.

        python -m squadxl.train model=txl dropout=discrete dropout.p=0.2
        python -m squadxl.train data=demo                       needs no network
        python -m squadxl.train -m dropout=none,discrete seed=0,1,2      a sweep
        python -m squadxl.train ... hydra.run.dir=runs/mine     names the folder; again, resumes
        python -m squadxl.train --config-dir my_conf model=mine your own configs

      == Groups (group=option) ==

      $APP_CONFIG_GROUPS
      == Settings (key=value) ==

      $CONFIG
  callbacks:
    sweep:
      _target_: squadxl.launch.sweep_callback.SweepCallback
