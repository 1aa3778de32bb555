# @package _global_
preset:
  source: the PPRGo authors' config_seml.yaml
dataset:
  normalize: standardize
