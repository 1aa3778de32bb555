# @package _global_
# An ablation of Table 2: α stays at 0.1.
defaults:
  - als
  - _self_
  - override /pacing: constant

regularizer:
  name: als_no_pacing
