# @package _global_
preset:
  source: ALS Table 6 and A.3; network from OGB's products/mlp.py
  als:
    exponential_rate: -0.01
    initial: 0.08
    kl_weight: 0.01
    residual: 0.1
    steps: 10
backbone:
  layers: 3
  hidden: 256
  dropout: 0.0
  norm: none
train:
  lr: 0.01
  epochs: 300
  eval_every: 1
