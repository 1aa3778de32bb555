# @package _global_
# GRAND+, Figure 2. The values on the axes are of our choosing.
experiment:
  name: grand-figure2
  report:
    title: "GRAND+ Figure 2: the weight and the threshold of the consistency loss"
    view: sensitivity
    along: [backbone.consistency, backbone.threshold]
  grids:
    - dataset: [pubmed]
      backbone: [grand_plus]
      backbone.matrix: [ppr, avg, single]
      regularizer: [plain]
      backbone.consistency: [0.0, 0.25, 0.5, 1.0, 1.5]
      seed: range(10)
    - dataset: [pubmed]
      backbone: [grand_plus]
      backbone.matrix: [ppr, avg, single]
      regularizer: [plain]
      backbone.threshold: [0.0, 0.4, 0.6, 0.8, 0.9]
      seed: range(10)
