name: spectral
_target_: runner.features.spectral
width: 128
