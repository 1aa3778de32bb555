# @package _global_
defaults:
  - common/sampled
  - _self_

backbone:
  name: cluster_gcn
  _target_: backbones.cluster_gcn.ClusterGCN
  parts: null  # null scales with the graph
  batch_size: null  # parts; null scales with the graph
  partition: metis  # metis, metis_recursive or random
  balanced: false
