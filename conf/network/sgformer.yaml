# SGFormer (Wu et al., 2023): one layer of linear attention over all nodes, beside a GCN.
defaults:
  - pyg
  - _self_

name: sgformer
cls: SGFormer
args:
  trans_num_layers: 1
  trans_dropout: ${oc.select:backbone.dropout,0.5}
  gnn_num_layers: ${oc.select:backbone.layers,2}
  gnn_dropout: ${oc.select:backbone.dropout,0.5}
  graph_weight: 0.8  # the GCN's share of the sum

search_space:
  network.args.graph_weight: interval(0.5,0.9)
