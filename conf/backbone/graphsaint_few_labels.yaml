# @package _global_
# GraphSAINT for a few labels per class, where uniform roots would leave batches without any.
defaults:
  - graphsaint
  - _self_

backbone:
  name: graphsaint_few_labels
  norm: none
  head: none
  batch_size: 1000
  batches: 1
  labelled_roots: 0.5

train:
  epochs: 200
  lr: 0.01
  weight_decay: 5e-4
  eval_every: 5
  eval_splits: [valid]
