# The members of `smoothgraph best`, the most useful first. docs/best.md has the evidence.
# To shorten or extend the list, copy this file to DIR/best.yaml, and add --config-dir DIR.
#
#   settings  overrides, as for `train`. They start from regularizer=plain and preset=none.
#   if_large  further overrides for a graph of over 50,000 nodes or a million edges.
#   needs     any of one_label, one_type, small (under 5,000 nodes), not_large, and few_labels
#             (under 100 training labels a class).

default:
  settings: backbone=cluster_gcn regularizer=als
label_propagation:
  settings: backbone=label_propagation
  needs: [one_label]
deep_gcn:
  settings: >-
    backbone=tuned_gcn backbone.layers=12 backbone.hidden=64 backbone.dropout=0.2
    backbone.norm=batch backbone.residual=true train.lr=0.01 train.weight_decay=0
    train.average=0.98 train.epochs=1200 train.eval_every=10 train.patience=20
  if_large: backbone=cluster_gcn layer=gcn backbone.layers=6 train.epochs=60 train.eval_every=4
  needs: [one_type]
attention:
  settings: >-
    backbone=tuned_gat backbone.hidden=64 backbone.residual=false dataset.normalize=rows
    train.weight_decay=5e-5 train.epochs=1000 train.eval_every=10 train.patience=20
  needs: [one_type, not_large]
masked_labels:
  settings: backbone=graphsaint recipe=strong dataset.directed=auto
  if_large: features.share=0.6 backbone.dropout=0.2 train.epochs=80 train.eval_every=4
label_paths:
  settings: >-
    backbone=mlp recipe=strong features.share=0.7 features.steps=3 dataset.directed=auto
    backbone.batch_size=256 train.lr=0.003 train.epochs=60
  if_large: backbone.batch_size=1024 backbone.dropout=0.1
  needs: [one_type]
linkx:
  settings: backbone=linkx train.epochs=100
  if_large: backbone.batch_size=8192 train.epochs=10
  needs: [one_type]
batch_norm_gcn:
  settings: >-
    backbone=tuned_gcn backbone.layers=4 backbone.dropout=0.7 backbone.norm=batch train.lr=0.01
    train.epochs=300 train.eval_every=2
  needs: [one_type, small]
plain_gcn:
  settings: >-
    backbone=tuned_gcn backbone.layers=5 backbone.hidden=512 backbone.dropout=0.2
    backbone.norm=none backbone.residual=false train.lr=0.005 train.weight_decay=1e-3
    train.epochs=200 train.eval_every=2
  needs: [one_type, small]
grand_plus:
  settings: >-
    backbone=grand_plus dataset.normalize=rows backbone.order=20 backbone.r_max=1e-6
    backbone.hidden=64 backbone.input_dropout=0.5 backbone.dropout=0.7 backbone.consistency=1.5
    backbone.warmup=1000 train.lr=0.01 train.weight_decay=1e-3 train.select=accuracy_and_loss
    train.patience=200
  if_large: backbone.r_max=1e-5 backbone.pool_size=10000
  needs: [one_label, one_type, few_labels]
deep_sage:
  settings: >-
    backbone=tuned_sage backbone.layers=10 backbone.hidden=64 backbone.dropout=0.2
    backbone.norm=batch train.lr=0.01 train.epochs=600 train.eval_every=10 train.patience=10
    dataset.directed=auto
  if_large: backbone=cluster_gcn backbone.layers=6 train.epochs=60 train.eval_every=4
  needs: [one_type]
shallow_gcn:
  settings: >-
    backbone=tuned_gcn backbone.residual=true train.lr=0.005 train.epochs=150 train.eval_every=5
    train.patience=10
  if_large: backbone=cluster_gcn layer=gcn backbone.hidden=256 train.epochs=50 train.eval_every=2
  needs: [one_type]
correct_smooth:
  settings: backbone=mlp post=correct_smooth train.epochs=100
  if_large: backbone.batch_size=8192 train.epochs=20
  needs: [one_label]
