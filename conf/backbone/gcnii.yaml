# @package _global_
# Slow on a CPU. `train.eval_every=5 train.patience=20` and `precision=bf16` speed it up, and change
# its result slightly.
backbone:
  name: gcnii
  _target_: backbones.gcnii.GCNII
  layers: ${default:}
  hidden: ${default:}
  dropout: ${default:}
  initial: ${default:}  # α
  strength: ${default:}  # λ
  layer_decay: ${default:}  # the weight decay of the graph layers

train:
  epochs: 1500
  lr: 0.01
  weight_decay: 5e-4
  eval_splits: [valid]
  select: loss
  patience: 100
