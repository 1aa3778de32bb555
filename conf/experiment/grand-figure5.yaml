# @package _global_
# GRAND+, Figure 5. The values on the axis are of our choosing.
experiment:
  name: grand-figure5
  oom_is_result: true
  report:
    title: "GRAND+ Figure 5: the propagation order"
    view: sensitivity
    along: [backbone.order]
    metrics: [accuracy, seconds]
  grids:
    - dataset: [mag_scholar_c]
      backbone: [grand_plus]
      backbone.matrix: [ppr, avg, single]
      regularizer: [plain]
      backbone.order: [2, 4, 6, 8, 10]
      dataset.split_seed: range(5)
      seed: [0]
