# @package _global_
backbone:
  name: scripted
  _target_: scripted.Scripted
  hidden: 8
  batch_size: 15
train:
  epochs: 3
