# The backbone's own layer: SAGE, but GCN for gcn and tuned_gcn, and GAT for gat.
name: sage
