# Citations among 3,327 papers.
defaults:
  - common/keys@_here_
  - _self_

name: citeseer
_target_: runner.data.planetoid.citeseer
split: public
