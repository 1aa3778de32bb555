# @package _global_
preset:
  source: ALS Table 6; network from OGB's mag/graph_saint.py
  als:
    linear_rate: 0.002
    kl_weight: 0.001
    residual: 0.1
    steps: 2
backbone:
  layers: 2
  hidden: 64
  dropout: 0.5
  norm: none
  head: none
  batch_size: 20000
  walk_length: 2
  batches: 30
train:
  lr: 0.005
  epochs: 30
  eval_every: 1
