# One array task per job. Change any key with hydra.launcher.KEY=VALUE.
defaults:
  - submitit_slurm

partition: null
account: null
gres: null  # such as gpu:1
cpus_per_task: 4
mem_gb: 32
timeout_min: 240
# A job that is pre-empted or out of time saves a checkpoint and is queued again.
signal_delay_s: 120
max_num_timeout: 20
array_parallelism: 64
