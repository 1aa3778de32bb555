# @package _global_
preset:
  source: PyG's examples/sgc.py with this project's default weight decay; untuned on this graph
