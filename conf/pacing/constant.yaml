name: constant
_target_: regularizers.pacing.constant
alpha: 0.1
