# No smoothing, for the plain loss.
name: none
_target_: regularizers.pacing.constant
alpha: 0.0
