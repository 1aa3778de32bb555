# Jobs at once. null: one per GPU; on the CPU, one per core for small graphs and one for large ones.
workers: null
# What `status` and `report` call the sweep. null: the experiment's name, or one from the overrides.
name: null
