# @package _global_
preset:
  source: no published setting; GCN's optimiser with GraphSAINT's walks
dataset:
  normalize: rows
