defaults:
  - _self_
  - dataset: demo
  - features: raw
  - post: none
  - network: stack  # of the samplers, full_batch, gcn, gat and the tuned_* backbones
  - layer: sage  # of the stack
  # A backbone may choose another pacing for ALS, and a regularizer has the last word.
  - pacing: linear
  - backbone: cluster_gcn
  - regularizer: als
  - also: none  # further regularizers: also=teacher, or also=[teacher,flag]
  - tracker: wandb
  - sweep: default
  - recipe: none  # before the preset, which may hold tuned values of its keys
  - optional preset: ${backbone}/${dataset}
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
device: auto  # auto, cpu, cuda or cuda:N
placement: auto  # where the graph lives in a GPU run: auto, device or host
precision: fp32  # fp32, tf32 (CUDA only) or bf16
threads: null  # null: as many as torch chooses

data_root: ${oc.env:SMOOTHGRAPH_DATA_ROOT,data}
output_root: ${oc.env:SMOOTHGRAPH_OUTPUT_ROOT,outputs}
cache_root: ${oc.env:SMOOTHGRAPH_CACHE_ROOT,${output_root}/cache}

protocol:
  # true: training sees only the training nodes' subgraph, validation adds its own nodes, and the
  # test sees all. auto is true for a split by time.
  inductive: ${default_of:runner.config.settings.Protocol}
  # The share of the training and validation labels that are made wrong. Draws follow `seed`.
  label_noise: ${default_of:runner.config.settings.Protocol}
  # uniform: a wrong label is any other class. pair: it is the next class.
  noise_kind: ${default_of:runner.config.settings.Protocol}
  # The share of the training labels that are kept.
  label_rate: ${default_of:runner.config.settings.Protocol}

train:
  epochs: 50
  lr: 0.005
  weight_decay: 0.0
  optimizer: adam  # adam adds the decay to the gradient, and adamw applies it to the weights
  # After the warm-up: constant, or linear or cosine, which fall toward 0 at the end of train.epochs.
  schedule: constant
  # The learning rate rises evenly to train.lr, step by step, over this many epochs, or a fraction.
  warmup_epochs: 0
  clip: null  # the largest L2 norm of all gradients together
  class_weight: none  # balanced gives each class the same total weight in the loss
  average: 0  # above 0: score and keep a moving average of the weights, with this decay a step
  eval_every: 1  # epochs; the last step is always evaluated
  eval_from: 1  # the first epoch to evaluate, counted from 1
  eval_steps: null  # evaluate after steps 1, 1 + n, 1 + 2n, ... instead of by epoch
  # What each evaluation scores, such as [train,valid,test]. auto scores validation, and the others
  # at evaluations 1, 4, 9, 16, ... The end always scores all three.
  eval_splits: auto
  # What chooses the model on validation, leads the tables and drives `tune`: accuracy, macro_f1,
  # roc_auc, average_precision or micro_f1. With several labels a node, accuracy asks for micro_f1.
  # auto is accuracy, or macro_f1 for your own graph with a rare class.
  metric: auto
  select: accuracy  # accuracy, accuracy_latest, accuracy_and_loss or loss; "accuracy" is the metric
  patience: null  # evaluations without progress before stopping
  processes: ${oc.decode:${oc.env:WORLD_SIZE,1}}  # set by torchrun
  checkpoint_seconds: 60
  capture: true  # on a GPU, replay each step as one CUDA graph where that is possible

# What `tune` and `study` search for every method. A method's file adds its own keys.
search_space:
  train.lr: tag(log,interval(0.001,0.03))
  backbone.dropout: interval(0,0.7)  # if the backbone has it
  train.weight_decay: tag(log,interval(1e-6,1e-3))

tune:  # read by `tune` and `study` only
  trials: 20
  sampler: tpe  # tpe or random
  seed: 0  # of the sampler

preset:
  source: null

# These folders are made only when a launcher, a sweeper, a callback or a hydra.* key is used.
hydra:
  run:
    dir: ${output_root}/hydra/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: ${hydra.run.dir}
  job:
    name: smoothgraph
    chdir: false
