# 232,965 posts, with the usual split.
defaults:
  - common/keys@_here_
  - _self_

name: reddit
_target_: runner.data.graphsaint.reddit
split: public
# dense: 57.3M edges, PyG's Reddit. sparse: 11.6M edges, PyG's Reddit2, as in the ALS paper's Table 5.
# The ALS experiments choose sparse.
edition: ${oc.select:experiment.reddit_edition,${default_of:runner.data.graphsaint.reddit}}
normalize: ${result_of:runner.data.graphsaint.normalization_of,${.edition}}
