# @package _global_
preset:
  source: the FastGCN authors' pubmed_Mix_sampleA.py
dataset:
  normalize: rows
backbone:
  hidden: 16
  batch_size: 1024
  samples: 400
train:
  weight_decay: 0.0005
