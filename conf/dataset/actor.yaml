# 7,600 actors, with low homophily. split_seed picks one of the ten published splits.
defaults:
  - common/keys@_here_
  - _self_

name: actor
_target_: runner.data.actor.actor
split: public
