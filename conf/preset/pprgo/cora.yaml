# @package _global_
preset:
  source: the PPRGo authors' config_seml.yaml, with the values below chosen on validation
dataset:
  normalize: rows
backbone:
  teleport: 0.1
  hidden: 64
  dropout: 0.5
  inference_steps: 10
train:
  lr: 0.01
  weight_decay: 0.0005
