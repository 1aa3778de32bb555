# The constant strength that posterior smoothing is published with.
defaults:
  - constant
  - _self_

alpha: 0.8
