# @package _global_
experiment:
  name: named
  methods:
    Spread: backbone=label_propagation
    Perceptron:
      backbone: mlp
      backbone.hidden: int(interval(8,16))
    Mine, no dropout: {backbone: sign, backbone.dropout: 0}
    Mine: backbone=sign
  grids:
    - {dataset: [demo], regularizer: [plain], train.epochs: [3], seed: range(2)}
tune:
  trials: 2
