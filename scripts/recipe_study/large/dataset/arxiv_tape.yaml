# @package _global_
# ogbn-arxiv with TAPE's features (He et al., 2024): a language model's five guesses, one-hot.
defaults: [arxiv_structure, _self_]

dataset:
  name: arxiv_tape
  features: ${data_root}/arxiv_tape/features.npz
  structure: false
