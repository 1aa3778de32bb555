# @package _global_
# GraphSAGE as Luo, Shi and Wu (2024) train it: full batch, or on a few random parts.
defaults:
  - cluster_gcn
  - _self_

backbone:
  name: tuned_sage
  hidden: 256
  residual: true
  partition: random
  parts: 1  # raise it until a part fits in memory
  batch_size: 1

train:
  epochs: 500
  lr: 0.001
  eval_splits: [valid]
