name: none
_target_: runner.tracking.no_tracker
