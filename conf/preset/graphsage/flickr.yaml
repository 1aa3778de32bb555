# @package _global_
preset:
  source: ALS Table 6; network inferred, as no official example exists
  als:
    linear_rate: 0.005
    kl_weight: 0.005
    residual: 0.5
    steps: 2
backbone:
  layers: 3
  hidden: 256
  dropout: 0.5
  norm: none
  head: none
  fanouts: [25, 10, 5]
  batch_size: 1024
train:
  lr: 0.001
  epochs: 50
  eval_every: 1
