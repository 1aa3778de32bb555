# Co-authorship among 18,333 computer scientists.
defaults:
  - common/keys@_here_
  - _self_

name: coauthor_cs
_target_: runner.data.shchur.coauthor_cs
split: random
