# @package _global_
backbone:
  name: grand_plus
  _target_: backbones.grand_plus.GrandPlus
  matrix: ppr  # ppr, avg or single
  order: ${oc.select:preset.by_matrix.order.${backbone.matrix},2}  # N
  teleport: 0.2  # the α of ppr
  r_max: 1e-5
  top_k: 32
  layers: 2
  hidden: 128
  input_dropout: 0.0
  dropout: 0.3
  batch_norm: false
  node_norm: false
  embed: false
  batch_size: null  # labelled nodes; null scales with the graph
  unlabelled_batch_size: 100
  pool: rest  # rest or test
  pool_size: null
  views: 2  # M
  drop_node: 0.5  # δ
  consistency: 1.0  # λ_max
  warmup: 500  # steps
  distance: l2  # l2 or kl
  sharpening: 0.1  # τ
  threshold: null  # γ; null is min(2 / classes, 0.75)
  # The authors' code. The slides have false, node, batch and true.
  renormalize: true
  drop_per: pair
  average_over: confident
  unit_mass: false

train:
  epochs: 5000
  weight_decay: 1e-5
  eval_steps: 10
  eval_splits: [train, valid]
  select: accuracy_latest
  patience: 50

preset:
  by_matrix:
    order: {ppr: 6, avg: 4, single: 2}
