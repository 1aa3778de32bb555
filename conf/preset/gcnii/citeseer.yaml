# @package _global_
preset:
  source: the GCNII authors' semi.sh
dataset:
  normalize: rows
backbone:
  layers: 32
  hidden: 256
  dropout: 0.7
  strength: 0.6
  layer_decay: 0.01
