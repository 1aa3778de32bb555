# @package _global_
# GRAND+, Table 3, with the authors' numbers of splits and seeds.
experiment:
  name: grand-table3
  oom_is_result: true
  report:
    title: "GRAND+ Table 3: large graphs"
    view: by_dataset
    published: grand
    reference: {backbone: grand_plus, backbone.matrix: ppr}
    reliability: false
    metrics: [accuracy, seconds]
  grids:
    - &baselines
      dataset: [aminer_cs, reddit_grand, amazon2m]
      backbone: [grand, fastgcn, graphsaint_few_labels, sgc, gbp, pprgo]
      regularizer: [plain]
      dataset.split_seed: range(10)
      seed: range(10)
    - <<: *baselines
      backbone: [grand_plus]
      backbone.matrix: [ppr, avg, single]
    - &largest
      <<: *baselines
      dataset: [mag_scholar_c]
      dataset.split_seed: range(5)
      seed: [0]
    - <<: *largest
      backbone: [grand_plus]
      backbone.matrix: [ppr, avg, single]
