# Co-purchases among 2,449,029 products.
defaults:
  - common/keys@_here_
  - _self_

name: ogbn_products
_target_: runner.data.open_graph.products
split: public
