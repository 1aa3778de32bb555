defaults:
  - demo
  - _self_

name: tiny
nodes: 150
edges: 400
features: 10
classes: 3
communities: 6
