# @package _global_
preset:
  source: ALS Table 6 and A.3; network from OGB's mag/mlp.py
  als:
    exponential_rate: -0.01
    initial: 0.08
    kl_weight: 0.001
    residual: 0.8
    steps: 2
backbone:
  layers: 3
  hidden: 256
  dropout: 0.0
  norm: none
train:
  lr: 0.01
  epochs: 500
  eval_every: 1
