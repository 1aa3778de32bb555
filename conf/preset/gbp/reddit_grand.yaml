# @package _global_
preset:
  source: the GBP authors' for Cora, with a looser tolerance; untuned on this graph
backbone:
  tolerance: 0.01
  batch_size: 16
