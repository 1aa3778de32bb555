# 232,965 posts, with the usual split.
defaults:
  - common/keys@_here_
  - _self_

name: reddit
_target_: runner.data.graphsaint.reddit
split: public
edition: dense  # dense (57M edges, PyG's Reddit) | sparse (12M edges, PyG's Reddit2)
