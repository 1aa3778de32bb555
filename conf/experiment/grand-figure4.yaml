# @package _global_
# GRAND+, Figure 4. The values on the axes are of our choosing.
experiment:
  name: grand-figure4
  oom_is_result: true
  report:
    title: "GRAND+ Figure 4: k and r_max"
    view: sensitivity
    along: [backbone.top_k]
    metrics: [accuracy, seconds]
  grids:
    - dataset: [mag_scholar_c]
      backbone: [grand_plus]
      regularizer: [plain]
      backbone.r_max: [1.0e-3, 1.0e-4, 1.0e-5, 1.0e-6]
      backbone.top_k: [8, 16, 32, 64]
      dataset.split_seed: range(5)
      seed: [0]
