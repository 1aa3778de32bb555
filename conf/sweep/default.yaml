# Jobs at once. null: two per GPU if they fit, else one; on the CPU, one per core for small graphs
# and one for large ones.
workers: null
# What `status` and `report` call the sweep. null: the experiment's name, or one from the overrides.
name: null
