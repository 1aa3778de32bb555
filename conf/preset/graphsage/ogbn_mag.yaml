# @package _global_
preset:
  source: ALS Table 6; network from OGB's mag/sampler.py
  als:
    linear_rate: 0.01
    kl_weight: 1.0e-06
    residual: 0.01
    steps: 5
backbone:
  layers: 2
  hidden: 64
  dropout: 0.5
  norm: none
  head: none
  fanouts: [25, 20]
  batch_size: 1024
train:
  lr: 0.01
  epochs: 3
  eval_every: 1
