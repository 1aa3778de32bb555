from runner.training.reuse import Wish
from tests.report.outputs import Outputs, finish


def test_again_trains_a_run_once_although_two_experiments_of_a_command_share_it(tmp_path):
    outputs, wish = Outputs(tmp_path), Wish(again=True)
    outputs.singles("seed=0")
    (first,) = outputs.plan("seed=0", wish=wish).jobs
    assert first.run.pending
    finish(first)
    (second,) = outputs.plan("seed=0", wish=wish).jobs
    assert not second.run.pending
