# @package _global_
preset:
  source: ALS Table 6 and A.3; network inferred from ogbn-products'
  als:
    exponential_rate: -0.02
    initial: 0.08
    kl_weight: 0.001
    residual: 0.8
    steps: 2
backbone:
  hops: 3
  hidden: 256
  dropout: 0.5
train:
  lr: 0.01
  epochs: 200
  eval_every: 1
