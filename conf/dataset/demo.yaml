# A small generated graph: its communities bias cluster batches, and its labels are noisy.
defaults:
  - common/keys@_here_
  - _self_

name: demo
_target_: runner.data.synthetic.synthetic
split: public
nodes: 4000
edges: 20000
features: 64
classes: 8
communities: 32
homophily: 0.65
label_noise: 0.12
signal: 2.0
words: null
train_fraction: 0.3
valid_fraction: 0.2
seed: 0
