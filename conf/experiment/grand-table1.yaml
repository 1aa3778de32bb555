# @package _global_
# GRAND+, Table 1.
experiment:
  name: grand-table1
  train: false
  report:
    title: "GRAND+ Table 1: data sets"
    published: grand
  grids:
    - dataset: [cora, citeseer, pubmed, aminer_cs, reddit_grand, amazon2m, mag_scholar_c]
