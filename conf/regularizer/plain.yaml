# @package _global_
defaults:
  - override /pacing: none

regularizer:
  name: plain
  _target_: regularizers.plain.Plain
