# @package _global_
preset:
  source: PyG's citation benchmark
dataset:
  normalize: rows
