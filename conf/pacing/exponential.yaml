name: exponential
_target_: regularizers.pacing.exponential
initial: ${oc.select:preset.als.initial,0.1}
rate: ${oc.select:preset.als.exponential_rate,-0.01}
alpha_max: 0.1
