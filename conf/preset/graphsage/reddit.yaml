# @package _global_
preset:
  source: ALS Table 6; network from PyG's reddit.py, with a third layer as in the paper
  als:
    linear_rate: 0.02
    kl_weight: 0.01
    residual: 0.0
    steps: 5
backbone:
  layers: 3
  hidden: 256
  dropout: 0.5
  norm: none
  head: none
  fanouts: [25, 10, 5]
  batch_size: 1024
train:
  lr: 0.01
  epochs: 10
  eval_every: 1
