# @package _global_
preset:
  source: ALS Table 6; network from PyG's ogbn_products_sage.py
  als:
    linear_rate: 0.01
    kl_weight: 0.001
    residual: 0.1
    steps: 5
backbone:
  layers: 3
  hidden: 256
  dropout: 0.5
  norm: none
  head: none
  fanouts: [15, 10, 5]
  batch_size: 1024
train:
  lr: 0.003
  epochs: 20
  eval_every: 1
  eval_from: 6
