# 4,278 movies to classify, joined to their directors and actors.
defaults:
  - common/keys@_here_
  - _self_

name: imdb
_target_: runner.data.imdb.imdb
split: public
