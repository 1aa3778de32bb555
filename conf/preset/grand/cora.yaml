# @package _global_
preset:
  source: the GRAND authors' scripts
dataset:
  normalize: rows
backbone:
  order: 8
  views: 4
  input_dropout: 0.5
  dropout: 0.5
  batch_norm: false
  consistency: 1.0
  sharpening: 0.5
train:
  lr: 0.01
  patience: 200
