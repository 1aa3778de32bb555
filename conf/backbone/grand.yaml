# @package _global_
# Slow on Cora and Pubmed, where it propagates every feature column for every view.
backbone:
  name: grand
  _target_: backbones.grand.Grand
  order: ${default:}  # N
  views: ${default:}  # M
  drop_node: ${default:}  # δ
  hidden: ${default:}
  input_dropout: ${default:}
  dropout: ${default:}
  batch_norm: ${default:}
  consistency: ${default:}  # λ
  sharpening: ${default:}  # τ

train:
  epochs: 5000
  lr: 0.01
  weight_decay: 5e-4
  eval_splits: [valid]
  select: loss
  patience: 100
