# @package _global_
# ALS, Figure 7. The batch sizes are the preset's and two smaller ones of our choosing.
experiment:
  name: figure7
  reddit_edition: sparse
  report:
    title: "ALS Figure 7: losses and label bias by batch size"
    view: label_bias
    metrics: [accuracy, last_nll]
  grids:
    - dataset: [ogbn_mag]
      backbone: [cluster_gcn]
      backbone.batch_size: [5, 50, 500]
      regularizer: [plain, als]
      train.eval_every: [1]
      train.eval_from: [1]
      train.eval_splits: [[train, valid, test]]
      seed: range(3)
