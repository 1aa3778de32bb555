# Citations among 10,541,560 papers with 2,784,240 sparse features.
defaults:
  - common/keys@_here_
  - _self_

name: mag_scholar_c
_target_: runner.data.grand.mag_scholar_c
split: per_class
