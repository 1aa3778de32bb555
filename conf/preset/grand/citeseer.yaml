# @package _global_
preset:
  source: the GRAND authors' scripts
dataset:
  normalize: rows
backbone:
  order: 2
  views: 2
  input_dropout: 0.0
  dropout: 0.2
  batch_norm: false
  consistency: 0.7
  sharpening: 0.3
train:
  lr: 0.01
  patience: 200
