# The fixed-scale recipe behind Table 4.
defaults:
  - correct_smooth
  - _self_

correct_alpha: 1.0
scale: 10.0
