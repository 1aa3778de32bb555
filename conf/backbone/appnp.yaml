# @package _global_
backbone:
  name: appnp
  _target_: backbones.appnp.APPNP
  hidden: 64
  input_dropout: 0.5
  dropout: 0.5
  steps: 10  # K
  teleport: 0.1  # α

train:
  epochs: 200
  lr: 0.01
  weight_decay: 5e-4
  eval_splits: [valid]
