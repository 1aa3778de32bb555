# @package _global_
preset:
  source: ALS Table 6; network from OGB's products/cluster_gcn.py
  als:
    linear_rate: 0.005
    kl_weight: 0.01
    residual: 0.0
    steps: 5
backbone:
  layers: 3
  hidden: 256
  dropout: 0.5
  norm: none
  head: none
  parts: 15000
  batch_size: 32
train:
  lr: 0.001
  epochs: 50
  eval_every: 5
  eval_from: 20
