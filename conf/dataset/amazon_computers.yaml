# Co-purchases among 13,752 products.
defaults:
  - common/keys@_here_
  - _self_

name: amazon_computers
_target_: runner.data.shchur.amazon_computers
split: random
