# @package _global_
# GRAND+, Figure 3.
experiment:
  name: grand-figure3
  report:
    title: "GRAND+ Figure 3: losses with and without the consistency loss"
    view: losses
  grids:
    - &supervised
      dataset: [pubmed]
      backbone: [grand_plus]
      regularizer: [plain]
      backbone.consistency: [0.0]
      seed: [0]
    - <<: *supervised
      backbone.consistency: [1.0]
      backbone.threshold: [0.0, 0.6]
