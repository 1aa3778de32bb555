# The design of `smoothgraph study`; see docs/tuning.md. Settings are written as on the command line.

# The command line replaces these. With experiment=NAME, only the keys under `tune` count.
overrides:
  - dataset=cora,amazon_computers,actor
  - backbone=graphsage,cluster_gcn,graphsaint
  - regularizer=plain,ls,als,posterior
  - seed=range(10)
  - tune.trials=6
  - post=temperature
  - train.eval_splits=[valid]  # Scoring the other splits in every epoch would only cost time.
per_dataset:
  cora: dataset.split=full

tuning_seeds: [100]

# The baseline trains nothing, so all these combinations are tried.
label_propagation:
  backbone.normalization=mean,symmetric backbone.residual=0.1,0.3 backbone.steps=1,2,3,5,10,20
