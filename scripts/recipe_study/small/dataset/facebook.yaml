# Rozemberczki, Allen and Sarkar (2019), as its publishers' three files.
defaults: [table, _self_]

name: facebook
nodes: ${data_root}/facebook/facebook_target.csv
edges: ${data_root}/facebook/facebook_edges.csv
features: ${data_root}/facebook/facebook_features.json
label_column: page_type
# The inputs of the recorded runs.
structure: false
profile: false
directed: false
