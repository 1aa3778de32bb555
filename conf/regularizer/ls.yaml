# @package _global_
defaults:
  - override /pacing: constant

regularizer:
  name: ls
  _target_: regularizers.uniform.LabelSmoothing
