# @package _global_
# ALS, Figure 10. The batch sizes are the preset's and two smaller ones of our choosing.
experiment:
  name: figure10
  reddit_edition: sparse
  report:
    title: "ALS Figure 10: losses and label bias by batch size"
    view: label_bias
    metrics: [accuracy, last_nll]
  grids:
    - dataset: [flickr]
      backbone: [cluster_gcn]
      backbone.batch_size: [2, 5, 20]
      regularizer: [plain, als]
      train.eval_every: [1]
      train.eval_from: [1]
      train.eval_splits: [[train, valid, test]]
      seed: range(3)
