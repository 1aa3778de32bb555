# @package _global_
backbone:
  name: fastgcn
  _target_: backbones.fastgcn.FastGCN
  hidden: 128
  dropout: 0.0
  batch_size: 256
  samples: 2048  # t

train:
  epochs: 200
  lr: 0.01
  weight_decay: 1e-4
  eval_splits: [valid]
