# Your own graph, from CSV, TSV (either may be gzipped) or Parquet. See docs/own-graph.md.
# null leaves a choice to the reader, which prints what it chose. [] means none.
defaults:
  - common/keys@_here_
  - _self_

name: table
_target_: runner.data.table.table
nodes: ???  # one row per node, or a list of files such as [train.csv,val.csv,test.csv]
edges: ???  # one row per edge
# a column's name, or its place from 1. For several graphs, a pair such as [graph_id,node_id]
id_column: ${default:}

label_column: ${default:}
# such as ';', for several labels a node
label_separator: ${default:}
# the cells that mean no label, such as [NA, unknown]
unlabelled: ${default:}
# true: labels such as A and a, or 1 and 1.0, are two classes
similar_labels: ${default:}
# true: labels that look like measurements or names are classes
many_classes: ${default:}

# a column of train, valid and test, a column of folds, or a list of masks
split_column: ${default:}
# the oldest 60% train, and the newest 20% are the test
time_column: ${default:}

# further features: .npy, sparse .npz, .json, or a second table with ids
features: ${default:}
ignore_columns: ${default:}
number_columns: ${default:}
categorical_columns: ${default:}
text_columns: ${default:}
date_columns: ${default:}
# a list of numbers in each cell
vector_columns: ${default:}
# Groups of inputs, each true or false. null: a comparison on validation decides.
columns: ${default:}  # the columns above, and the file of features
bins: ${default:}  # numbers as quantile bins too
structure: ${default:}  # a spectral embedding of the edges
# impute | error
missing: ${default:}
# for each text column
max_words: ${default:}
# such as '%d/%m/%Y'; null: ISO 8601, or the only format that fits
date_format: ${default:}

source_column: ${default:}
target_column: ${default:}
# the edges' weights; 0 is no edge
weight_column: ${default:}
# the kinds of edge, each of which is a relation
kind_column: ${default:}
# the columns of the edges whose means join each node's features
edge_columns: ${default:}
# the end that names another kind of node, as item_id beside a table of users
other_nodes_column: ${default:}
# null: the first row that holds node ids
first_edge_row: ${default:}
# auto | point | comma
decimal: ${default:}
encoding: ${default:}
