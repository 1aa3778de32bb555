name: raw
_target_: runner.features.raw
