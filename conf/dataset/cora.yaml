# Citations among 2,708 papers.
defaults:
  - common/keys@_here_
  - _self_

name: cora
_target_: runner.data.planetoid.cora
split: public
