# @package _global_
preset:
  source: the GCNII authors' semi.sh
dataset:
  normalize: rows
backbone:
  layers: 64
  hidden: 64
  dropout: 0.6
  strength: 0.5
  layer_decay: 0.01
