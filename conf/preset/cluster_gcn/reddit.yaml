# @package _global_
preset:
  source: ALS Table 6; network from PyG's cluster_gcn_reddit.py, with a third layer as in the paper
  als:
    linear_rate: 0.02
    kl_weight: 0.01
    residual: 0.0
    steps: 5
backbone:
  layers: 3
  hidden: 128
  dropout: 0.5
  norm: none
  head: none
  parts: 1500
  batch_size: 20
train:
  lr: 0.005
  epochs: 30
  eval_every: 5
