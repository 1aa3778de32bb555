# @package _global_
defaults:
  - common/sampled
  - _self_

backbone:
  name: graphsaint
  _target_: backbones.graphsaint.GraphSAINT
  batch_size: null  # roots; null scales with the graph
  walk_length: 2
  batches: null  # per epoch; null scales with the graph
  labelled_roots: 0.0
  normalize: false
  coverage: 50
