# @package _global_
# ALS, Figure 5. The batch sizes are the preset's and two smaller ones of our choosing.
experiment:
  name: figure5
  reddit_edition: sparse
  report:
    title: "ALS Figure 5: losses and label bias by batch size"
    view: label_bias
    metrics: [accuracy, last_nll]
  grids:
    - dataset: [ogbn_products]
      backbone: [graphsaint]
      backbone.batch_size: [200, 2000, 20000]
      regularizer: [plain, als]
      train.eval_every: [1]
      train.eval_from: [1]
      train.eval_splits: [[train, valid, test]]
      seed: range(3)
