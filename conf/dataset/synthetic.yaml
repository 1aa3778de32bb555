# A generated graph of any size. The defaults resemble a tenth of ogbn-products.
defaults:
  - common/keys@_here_
  - _self_

name: synthetic
_target_: runner.data.synthetic.synthetic
split: public
nodes: 245000
edges: 6200000  # distinct and undirected
features: 100
classes: 47
communities: null  # null: one for every 148 nodes, and at least one per class
homophily: 0.82  # the share of edges that join equal labels, as far as label_noise allows
label_noise: 0.05  # the share of nodes whose label is drawn at random
signal: 2.5  # how much the features tell about the class
words: null  # a number makes the features sparse, with that many draws per node
train_fraction: 0.08
valid_fraction: 0.016
seed: 0
