# @package _global_
preset:
  source: ALS Table 6; network inferred from Flickr's
  als:
    linear_rate: 0.002
    kl_weight: 0.001
    residual: 0.0
    steps: 5
backbone:
  layers: 3
  hidden: 256
  dropout: 0.2
  norm: none
  head: concat
  batch_size: 6000
  walk_length: 2
  batches: 5
train:
  lr: 0.001
  epochs: 50
  eval_every: 1
