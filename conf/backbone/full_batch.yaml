# @package _global_
# The sampler that picks everything: one step an epoch, for any layer or network.
defaults:
  - common/sampled
  - _self_

backbone:
  name: full_batch
  _target_: backbones.sampler.Sampler

train:
  epochs: 200
  eval_splits: [valid]
