# @package _global_
preset:
  source: the GCNII authors' semi.sh
dataset:
  normalize: rows
backbone:
  layers: 16
  hidden: 256
  dropout: 0.5
  strength: 0.4
  layer_decay: 0.0005
