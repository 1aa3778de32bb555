# @package _global_
# ogbn-arxiv's edges, labels and split by year (Hu et al., 2020), without features.
defaults: [table@dataset, _self_]

dataset:
  name: arxiv_structure
  nodes: ${data_root}/arxiv_structure/nodes.csv.gz  # id, label, split
  edges: ${data_root}/arxiv_structure/edges.csv.gz
  split_column: split
  # The inputs of the recorded runs.
  structure: true
  profile: false
  directed: false

train:
  metric: accuracy  # the published one; a table with a rare class would get macro-F1
