# Your own graph, from CSV, TSV (either may be gzipped) or Parquet files.
defaults:
  - common/keys@_here_
  - _self_

name: table
_target_: runner.data.table.table
split: auto
nodes: ???  # one row per node, with a header
edges: ???  # two columns of node ids
id_column: id
label_column: label  # an empty cell means unlabelled
split_column: null  # train, valid or test; null: a seeded 60/20/20
features: null  # .npy, sparse .npz or .json; null: the numeric columns, else the graph's structure
ignore_columns: []  # numeric columns that are not features
similar_labels: false  # true: labels such as A and a are two classes, not a slip
first_edge_row: null  # null: the first row that holds node ids
decimal: auto  # auto | point | comma
encoding: utf-8
