name: wandb
_target_: runner.tracking.wandb_tracker.WandbTracker
mode: offline  # offline or online
project: smoothgraph
entity: null
tags: []
