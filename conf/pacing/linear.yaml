name: linear
_target_: regularizers.pacing.linear
rate: ${oc.select:preset.als.linear_rate,0.01}
alpha_max: 0.1
