# @package _global_
# GRAND+, Table 2. The authors' scripts use 100 seeds.
experiment:
  name: grand-table2
  oom_is_result: true
  report:
    title: "GRAND+ Table 2: citation graphs"
    view: by_dataset
    published: grand
    reference: {backbone: grand_plus, backbone.matrix: ppr}
    reliability: false
  grids:
    - &baselines
      dataset: [cora, citeseer, pubmed]
      backbone: [gcn, gat, appnp, gcnii, grand, fastgcn, graphsaint_few_labels, sgc, gbp, pprgo]
      regularizer: [plain]
      seed: range(10)
    - <<: *baselines
      backbone: [grand_plus]
      backbone.matrix: [ppr, avg, single]
