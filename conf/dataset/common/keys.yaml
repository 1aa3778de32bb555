# The keys that every data set has.

# public | full | random | tenth | per_class | uniform | an .npz file with train, valid and test.
# auto is public where the data comes with a split, and random otherwise.
split: ${default_of:runner.data.request.Options}
split_seed: ${default_of:runner.data.request.Options}
# The sizes of the per_class and uniform splits.
train_per_class: ${default_of:runner.data.request.Options}
valid_per_class: ${default_of:runner.data.request.Options}
# none | rows | rows_capped | standardize
normalize: ${default_of:runner.data.request.Options}
# Store neighbours close together: auto (from 100,000 nodes of one type) | true | false
reorder: ${default_of:runner.data.request.Options}
# false: every edge weighs the same, whatever weights the data has
edge_weights: ${default_of:runner.data.request.Options}
# The edges' direction: true | false | auto, which compares on validation.
# null is auto for a table, and false for other data.
directed: ${default_of:runner.data.request.Options}
# Degrees and strengths as features: true | false.
# null: a table compares on validation, and other data has them if it is directed.
profile: ${default_of:runner.data.request.Options}
