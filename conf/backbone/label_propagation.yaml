# @package _global_
backbone:
  name: label_propagation
  _target_: backbones.label_propagation.LabelPropagation
  residual: 0.1  # β
  steps: 10  # K

train:
  epochs: 0
