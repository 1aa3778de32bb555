# @package _global_
preset:
  source: no published setting; GCN's optimiser with GraphSAINT's walks, tuned on validation
dataset:
  normalize: rows
backbone:
  layers: 3
  dropout: 0.9
