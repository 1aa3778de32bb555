# @package _global_
preset:
  source: ALS Table 6 and A.3; network from OGB's products/sign.py
  als:
    exponential_rate: -0.1
    initial: 0.15
    kl_weight: 1.0e-06
    residual: 0.1
    steps: 5
backbone:
  hops: 3
  hidden: 256
  dropout: 0.5
train:
  lr: 0.01
  epochs: 200
  eval_every: 1
