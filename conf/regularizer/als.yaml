# @package _global_
regularizer:
  name: als
  _target_: regularizers.als.AdaptiveLabelSmoothing
  residual: ${oc.select:preset.als.residual,0.1}  # β
  steps: ${oc.select:preset.als.steps,2}  # K
  kl_weight: ${oc.select:preset.als.kl_weight,0.01}  # γ
  refine: true
  normalize: false
