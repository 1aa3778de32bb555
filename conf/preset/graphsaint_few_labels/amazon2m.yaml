# @package _global_
preset:
  source: no published setting; GCN's optimiser with GraphSAINT's walks; untuned on this graph
backbone:
  batch_size: 4000
train:
  eval_every: 50
