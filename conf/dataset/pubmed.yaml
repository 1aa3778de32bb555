# Citations among 19,717 papers.
defaults:
  - common/keys@_here_
  - _self_

name: pubmed
_target_: runner.data.planetoid.pubmed
split: public
