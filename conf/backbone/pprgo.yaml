# @package _global_
backbone:
  name: pprgo
  _target_: backbones.pprgo.PPRGo
  teleport: 0.25  # α
  epsilon: 1e-4
  top_k: 32
  layers: 2
  hidden: 32
  dropout: 0.1
  batch_size: 512
  inference_steps: 2

train:
  epochs: 200
  lr: 0.005
  weight_decay: 1e-4
  eval_splits: [valid]
