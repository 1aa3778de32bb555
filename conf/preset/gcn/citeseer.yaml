# @package _global_
preset:
  source: PyG's examples/gcn.py
dataset:
  normalize: rows
backbone:
  hidden: 16
