name: temperature
_target_: runner.post.temperature
