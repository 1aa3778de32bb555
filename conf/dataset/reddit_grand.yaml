# 232,965 posts, in GRAND+'s files and with its split.
defaults:
  - common/keys@_here_
  - _self_

name: reddit_grand
_target_: runner.data.grand.reddit
split: per_class
