# @package _global_
defaults:
  - override /pacing: exponential

backbone:
  name: linkx
  _target_: backbones.linkx.LINKX
  layers: ${default:}
  hidden: ${default:}
  dropout: ${default:}
  batch_size: ${default:}  # nodes; null is the full batch

train:
  epochs: 200
  lr: 0.01
  weight_decay: 1e-3
  optimizer: adamw
  eval_splits: [valid]
