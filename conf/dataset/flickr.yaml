# 89,250 images.
defaults:
  - common/keys@_here_
  - _self_

name: flickr
_target_: runner.data.graphsaint.flickr
split: public
