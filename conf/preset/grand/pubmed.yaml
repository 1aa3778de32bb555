# @package _global_
preset:
  source: the GRAND authors' scripts
dataset:
  normalize: rows
backbone:
  order: 5
  views: 4
  input_dropout: 0.6
  dropout: 0.8
  batch_norm: true
  consistency: 1.0
  sharpening: 0.2
train:
  lr: 0.2
  patience: 100
