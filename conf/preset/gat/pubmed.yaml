# @package _global_
preset:
  source: PyG's citation benchmark
dataset:
  normalize: rows
backbone:
  output_heads: 8
train:
  lr: 0.01
  weight_decay: 0.001
