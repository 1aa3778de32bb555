name: none
_target_: runner.post.none
