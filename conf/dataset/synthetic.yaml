# A generated graph of any size. The defaults resemble a tenth of ogbn-products.
defaults:
  - common/keys@_here_
  - _self_

name: synthetic
_target_: runner.data.synthetic.synthetic
split: public
nodes: ${default_of:runner.data.synthetic.synthetic}
edges: ${default_of:runner.data.synthetic.synthetic}  # distinct and undirected
features: ${default_of:runner.data.synthetic.synthetic}
classes: ${default_of:runner.data.synthetic.synthetic}
communities: ${default_of:runner.data.synthetic.synthetic}  # null: one for every 148 nodes, and at least one per class
homophily: ${default_of:runner.data.synthetic.synthetic}  # the share of edges that join equal labels, as far as label_noise allows
label_noise: ${default_of:runner.data.synthetic.synthetic}  # the share of nodes whose label is drawn at random
# The length of a class's mean feature vector against unit noise. With `words`, about how many of a
# node's words are typical of its class.
signal: ${default_of:runner.data.synthetic.synthetic}
words: ${default_of:runner.data.synthetic.synthetic}  # a number makes the features sparse, with that many draws per node
train_fraction: ${default_of:runner.data.synthetic.synthetic}
valid_fraction: ${default_of:runner.data.synthetic.synthetic}
seed: ${default_of:runner.data.synthetic.synthetic}  # independent of the run's seed
