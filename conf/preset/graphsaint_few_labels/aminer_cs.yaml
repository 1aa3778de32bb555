# @package _global_
preset:
  source: no published setting; GCN's optimiser with GraphSAINT's walks; untuned on this graph
dataset:
  normalize: standardize
backbone:
  batch_size: 4000
train:
  eval_every: 50
