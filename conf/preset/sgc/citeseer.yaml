# @package _global_
preset:
  source: PyG's examples/sgc.py, with the weight decay chosen on validation
dataset:
  normalize: rows
train:
  weight_decay: 0.0002
