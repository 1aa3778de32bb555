# @package _global_
# ALS, Figure 1. The paper's text names batches of 2 and 32 parts.
experiment:
  name: figure1
  reddit_edition: sparse
  report:
    title: "ALS Figure 1: losses and label bias by batch size"
    view: label_bias
    metrics: [accuracy, last_nll]
  grids:
    - dataset: [ogbn_products]
      backbone: [cluster_gcn]
      backbone.batch_size: [2, 8, 32]
      regularizer: [plain, als]
      train.eval_every: [1]
      train.eval_from: [1]
      train.eval_splits: [[train, valid, test]]
      seed: range(3)
