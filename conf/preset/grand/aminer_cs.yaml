# @package _global_
preset:
  source: no published setting; the GRAND authors' for Citeseer; untuned on this graph
dataset:
  normalize: standardize
backbone:
  order: 2
  dropout: 0.2
  consistency: 0.7
  sharpening: 0.3
train:
  epochs: 500
  patience: 30
