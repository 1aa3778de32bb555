# Citations among 593,486 papers.
defaults:
  - common/keys@_here_
  - _self_

name: aminer_cs
_target_: runner.data.grand.aminer_cs
split: per_class
