# @package _global_
preset:
  source: ALS Table 6; network from OGB's products/graph_saint.py
  als:
    linear_rate: 0.01
    kl_weight: 0.001
    residual: 0.1
    steps: 2
backbone:
  layers: 3
  hidden: 256
  dropout: 0.5
  norm: none
  head: none
  batch_size: 20000
  walk_length: 3
  batches: 30
train:
  lr: 0.01
  epochs: 20
  eval_every: 2
  eval_from: 10
