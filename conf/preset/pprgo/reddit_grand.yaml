# @package _global_
preset:
  source: the PPRGo authors' config_seml.yaml
backbone:
  teleport: 0.5
