# @package _global_
preset:
  source: ALS Table 6; network from OGB's mag/cluster_gcn.py
  als:
    linear_rate: 0.1
    kl_weight: 1.0e-06
    residual: 0.01
    steps: 5
backbone:
  layers: 2
  hidden: 64
  dropout: 0.5
  norm: none
  head: none
  parts: 5000
  batch_size: 500
  partition: metis_recursive
train:
  lr: 0.005
  epochs: 30
  eval_every: 1
