# @package _global_
# Flickr's edges, labels and split (Zeng et al., 2020), without features.
defaults: [table@dataset, _self_]

dataset:
  name: flickr_structure
  nodes: ${data_root}/flickr_structure/nodes.csv.gz  # id, label, split
  edges: ${data_root}/flickr_structure/edges.csv.gz
  split_column: split
  # The inputs of the recorded runs.
  structure: true
  profile: false
  directed: false

train:
  metric: accuracy  # the published one; a table with a rare class would get macro-F1
