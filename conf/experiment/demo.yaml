# @package _global_
# A first look, in under a minute: small cluster batches on a generated graph.
experiment:
  name: demo
  report:
    title: Plain loss, label smoothing (LS) and ALS on small cluster batches
    view: overview
    metrics: [accuracy, last_nll]
  grids:
    - dataset: [demo]
      backbone: [cluster_gcn]
      regularizer: [plain, ls, als]
      backbone.parts: [32]
      backbone.batch_size: [2]
      train.epochs: [20]
      seed: range(3)
