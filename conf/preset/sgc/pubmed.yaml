# @package _global_
preset:
  source: PyG's examples/sgc.py
dataset:
  normalize: rows
