# @package _global_
backbone:
  layers: ${default_of:backbones.sampler.Sampler}
  hidden: ${default_of:backbones.sampler.Sampler}
  dropout: ${default_of:backbones.sampler.Sampler}
  # Before each activation: none, layer or batch. With batch, the statistics cover all nodes of a
  # sampled subgraph, and inference uses the running ones.
  norm: ${default_of:backbones.sampler.Sampler}
  # What gives the logits: the last layer (none), a linear map of it (linear) or of all (concat).
  head: ${default_of:backbones.sampler.Sampler}
  stem: ${default_of:backbones.sampler.Sampler}  # a linear layer before the first graph layer
  residual: ${default_of:backbones.sampler.Sampler}  # add a linear map of each layer's input
  # A node is its own neighbour; in R-GCN, in each relation in which it has an edge.
  self_loops: ${default_of:backbones.sampler.Sampler}
  input_dropout: ${default_of:backbones.sampler.Sampler}  # on the features
  activation: ${default_of:backbones.sampler.Sampler}  # relu or elu
  decay: ${default_of:backbones.sampler.Sampler}  # the layers with weight decay: first or all
