# @package _global_
backbone:
  layers: ${default_of:backbones.sampler.Sampler}
  hidden: ${default_of:backbones.sampler.Sampler}
  dropout: ${default_of:backbones.sampler.Sampler}
  norm: ${default_of:backbones.sampler.Sampler}  # none, layer or batch
  head: ${default_of:backbones.sampler.Sampler}  # none, linear or concat
  stem: ${default_of:backbones.sampler.Sampler}
  residual: ${default_of:backbones.sampler.Sampler}
  self_loops: ${default_of:backbones.sampler.Sampler}
  input_dropout: ${default_of:backbones.sampler.Sampler}
  activation: ${default_of:backbones.sampler.Sampler}  # relu or elu
  decay: ${default_of:backbones.sampler.Sampler}  # the layers with weight decay: first or all
