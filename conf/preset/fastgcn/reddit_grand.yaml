# @package _global_
preset:
  source: the FastGCN authors' Reddit setting
backbone:
  samples: 400
