# 736,389 papers to classify, with their authors, fields and institutions.
defaults:
  - common/keys@_here_
  - _self_

name: ogbn_mag
_target_: runner.data.open_graph.mag
split: public
