# @package _global_
preset:
  source: ALS Table 6 and A.3; network from PyG's sign.py, in full batch as in the paper
  als:
    exponential_rate: -0.2
    initial: 0.1
    kl_weight: 0.001
    residual: 0.1
    steps: 2
dataset:
  normalize: rows_capped
backbone:
  hops: 2
  hidden: 1024
  dropout: 0.5
train:
  lr: 0.01
  epochs: 200
  eval_every: 1
