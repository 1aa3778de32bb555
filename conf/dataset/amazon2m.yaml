# Co-purchases among 2,449,029 products, with GRAND+'s split.
defaults:
  - common/keys@_here_
  - _self_

name: amazon2m
_target_: runner.data.grand.amazon2m
split: uniform
