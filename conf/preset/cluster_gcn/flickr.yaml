# @package _global_
preset:
  source: ALS Table 6; network inferred, as no official example exists
  als:
    linear_rate: 0.01
    kl_weight: 0.01
    residual: 0.1
    steps: 2
backbone:
  layers: 3
  hidden: 256
  dropout: 0.5
  norm: none
  head: none
  parts: 1500
  batch_size: 20
train:
  lr: 0.001
  epochs: 30
  eval_every: 1
