# @package _global_
preset:
  source: the FastGCN authors' Reddit setting at GRAND+'s width; untuned on this graph
backbone:
  samples: 400
  hidden: 64
