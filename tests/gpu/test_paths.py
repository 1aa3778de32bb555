"""Which runs get the kernels and a captured step, and what the others are told."""

import logging

import pytest
import torch

from backbones.grand_plus import GrandPlus
from backbones.mlp import MLP
from propagation.errors import InputError
from propagation.forms import Form, form_of, stand_ins
from propagation.masks import drop_
from propagation.sparse import product
from regularizers.uniform import LabelSmoothing
from runner.commands import doctor
from runner.prediction import predict
from runner.training import job, worker_memory
from runner.training.devices import repeatable
from runner.training.gpu import captured, choice, kernels
from runner.training.gpu.captured import CapturedLearner
from runner.training.gpu.hardware import cause_of
from runner.training.learner import Learner
from runner.training.ranks import Ranks
from runner.training.task import calibration
from tests.support.graphs import close, tiny
from tests.support.runs import CPU, build_model, checked, identical, learner_of, small, weights

CUDA_ERROR = """CUDA error: operation not permitted when stream is capturing
CUDA kernel errors might be asynchronously reported at some other API call.
Compile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.
"""


def chosen(gpu, config, graph=None, change=lambda model: None):
    """The learner of a run. Choosing it must train nothing."""
    model = build_model(config, graph or tiny(26).graph, gpu)
    change(model)
    before = {name: value.cpu().clone() for name, value in model.state_dict().items()}
    learner = choice.choose_learner(model, checked(config).train, Ranks())
    identical({name: value.cpu() for name, value in model.state_dict().items()}, before)
    return learner


def mlp(values=(), regularizer="als", groups=()):
    return small("mlp", regularizer, {"backbone.layers": 2} | dict(values), groups)


def warnings_of(caplog):
    return [record for record in caplog.records if record.levelno == logging.WARNING]


class OwnMLP(MLP):
    pass


class OwnSmoothing(LabelSmoothing):
    pass


BY_HAND = "tests.backbones.test_layer_group.ByHand"
NOT_CAPTURED = {
    "train.capture=false": lambda: mlp({"train.capture": False}),
    "OwnMLP": lambda: mlp({"backbone._target_": f"{__name__}.OwnMLP"}),
    "OwnSmoothing": lambda: mlp({"regularizer._target_": f"{__name__}.OwnSmoothing"}, "ls"),
    "ByHand": lambda: small("graphsage", groups=["layer=pyg", f"layer.conv={BY_HAND}"]),
    "waits for the GPU": lambda: small("graphsage", groups=["layer=gatv2"]),
    "spare rows": lambda: small("graphsaint", groups=["layer=pyg", "layer.conv=GCNConv"]),
    "main memory": lambda: mlp({"placement": "host"}),
}


@pytest.mark.parametrize("reason", NOT_CAPTURED)
def test_a_run_that_is_not_captured_keeps_the_kernels(gpu, simulation, caplog, reason):
    with caplog.at_level(logging.INFO):
        learner = chosen(gpu, NOT_CAPTURED[reason]())
    assert type(learner) is Learner
    assert reason in caplog.messages[-1]
    assert not warnings_of(caplog)
    simulation.reset_counts()
    learner.step(next(learner.batches([0])), 0, 0.1)
    assert simulation.kernels["_drop"] > 0
    assert not [wait for wait in simulation.waits if "common.py" in wait]


def test_processes_that_share_their_steps_are_not_captured():
    config = mlp()
    with pytest.raises(choice.Uncapturable, match="torchrun"):
        choice._require_capturable(None, checked(config).train, Ranks(0, 2))


def test_a_cpu_run_is_never_captured():
    assert type(chosen(CPU, mlp())) is Learner


def test_the_result_records_the_kernels_and_predict_uses_them(gpu, simulation, train):
    config = small("gcn", "plain", {"train.epochs": 1, "train.capture": False})
    config["dataset"] |= {"nodes": 40, "edges": 80}
    assert train(config).read_result()["kernels"] is False
    folder = train(config | {"device": "cuda"})
    assert [folder.read_result()[key] for key in ("kernels", "captured")] == [True, False]
    kernels.use_on_gpu(Form.TORCH)  # As in a new process.
    simulation.reset_counts()
    predict(folder, overrides=["device=cuda"])
    assert simulation.kernels["_sums"] > 0


@pytest.mark.parametrize(("backbone", "groups"), [("gcn", []), ("mlp", ["recipe=strong"])])
def test_the_self_check_passes(gpu, backbone, groups):
    assert isinstance(chosen(gpu, small(backbone, groups=groups)), CapturedLearner)


@pytest.fixture
def probed_anew():
    kernels.probe.cache_clear()
    yield
    kernels.probe.cache_clear()


def no_compiler(*arguments, **options):
    raise RuntimeError("Failed to find C compiler.")


def wrong_masks(x, rate, key, relu):
    return drop_.__wrapped__(x, rate, key + 1, relu=relu)


@pytest.mark.parametrize(
    ("kernel", "cause"), [(no_compiler, "Failed to find C"), (wrong_masks, "masks differ")]
)
def test_kernels_that_fail_are_not_used(gpu, probed_anew, caplog, monkeypatch, kernel, cause):
    monkeypatch.setitem(stand_ins(Form.TRITON), drop_, kernel)
    learner = chosen(gpu, mlp())
    assert (type(learner), form_of(learner.model)) == (Learner, Form.TORCH)
    (warning,) = warnings_of(caplog)
    assert cause in warning.message
    assert "Traceback" in caplog.text
    verdict, text = doctor._triton(checked(mlp() | {"device": "cuda"}))
    assert verdict == "warn"
    assert cause in text
    assert "Python's headers" in text


def test_doctor_tries_the_kernels_and_the_capture(gpu, monkeypatch):
    settings = checked(mlp() | {"device": "cuda", "threads": 1})
    assert doctor._triton(settings)[0] == "ok"
    assert doctor._triton(settings.changed(device="cpu")) is None
    monkeypatch.setattr(choice, "_captured", no_compiler)
    small_step = ["dataset.nodes=40", "dataset.edges=80", "dataset.communities=4"]
    small_step += ["dataset.classes=2", "backbone.layers=1", "backbone.hidden=4"]
    monkeypatch.setattr(doctor, "ONE_STEP", doctor.ONE_STEP + small_step)
    verdict, text = doctor._training(settings)
    assert verdict == "warn"
    assert "Failed to find C compiler" in text


def test_a_kernel_that_is_wrong_on_this_model_alone_is_found(gpu, caplog, monkeypatch):
    def break_masks(model):
        monkeypatch.setitem(stand_ins(Form.TRITON), drop_, wrong_masks)

    learner = chosen(gpu, mlp(), change=break_masks)
    assert (type(learner), form_of(learner.model)) == (Learner, Form.TORCH)
    assert "gradients differ" in warnings_of(caplog)[0].message


def test_the_check_runs_grand_plus_final_inference(gpu, caplog, monkeypatch):
    infer = GrandPlus.infer

    def wrong_with_kernels(self):
        return infer(self) * (1.1 if form_of(self.graph) is Form.TRITON else 1)

    monkeypatch.setattr(GrandPlus, "infer", wrong_with_kernels)
    assert form_of(chosen(gpu, small("grand_plus")).model) is Form.TORCH
    assert "logits differ" in warnings_of(caplog)[0].message


def test_a_fault_in_the_model_is_not_blamed_on_the_kernels(gpu, caplog, monkeypatch):
    monkeypatch.setattr(MLP, "infer", lambda self: 1 / 0)
    assert form_of(chosen(gpu, mlp()).model) is Form.TRITON
    assert "ZeroDivisionError" in warnings_of(caplog)[0].message


def test_a_value_frozen_into_the_graph_is_found(gpu, caplog, monkeypatch):
    monkeypatch.setattr(captured.Inputs, "write", lambda *arguments: None)
    learner = chosen(gpu, mlp())
    assert (type(learner), form_of(learner.model)) == (Learner, Form.TRITON)
    assert "differ" in warnings_of(caplog)[0].message


def test_a_failed_capture_shows_its_first_error(gpu, caplog, monkeypatch):
    def failing(*arguments, **options):
        try:
            raise RuntimeError(CUDA_ERROR)
        finally:
            raise RuntimeError("CUDA error: operation failed due to a previous error")

    monkeypatch.setattr(torch.cuda, "graph", failing)
    learner = chosen(gpu, mlp())
    assert (type(learner), form_of(learner.model)) == (Learner, Form.TRITON)
    (warning,) = warnings_of(caplog)
    assert "(RuntimeError: CUDA error: operation not permitted when stream" in warning.message
    assert "TORCH_USE_CUDA_DSA" not in warning.message
    assert "in failing" in caplog.text


def test_the_cause_of_a_compile_error_is_not_its_source(gpu):
    from triton.compiler.errors import CompilationError

    error = CompilationError("def kernel():", None, "bf16 needs sm_80")
    assert cause_of(error) == "CompilationError: bf16 needs sm_80"


def test_the_check_has_tf32_off_and_comes_before_any_recording(gpu, monkeypatch):
    events, matmul, update = [], torch.backends.cuda.matmul, Learner.update

    def noted(self, *arguments, **options):
        kind = "recorded" if torch.cuda.is_current_stream_capturing() else "run"
        events.append((kind, matmul.allow_tf32))
        return update(self, *arguments, **options)

    monkeypatch.setattr(Learner, "update", noted)
    size = len(tiny(26).graph.train) // 2 + 1
    learner = chosen(gpu, mlp({"precision": "tf32", "backbone.batch_size": size}))
    assert isinstance(learner, CapturedLearner)
    # Two batches, each in torch, with kernels and as a rehearsal. Then again for training.
    checked = [("run", False)] * 6 + [("recorded", False)] * 2
    assert events == checked + [("run", True)] * 2 + [("recorded", True)] * 2
    assert matmul.allow_tf32
    matmul.allow_tf32 = False


def test_float64_and_empty_tensors_are_left_to_torch(gpu):
    graph = build_model(mlp(), tiny(26).graph, gpu).backbone.graph
    x = torch.full((26, 1), 1 + 1e-12, dtype=torch.float64)
    expected = graph.adjacency.to(CPU).to_dense().double() @ x
    close(product(graph.adjacency, x.to(gpu)).cpu(), expected, 1e-14)
    drop_(torch.zeros(1, 0, device=gpu), 0.5, 1, relu=False)


def test_sums_into_few_bins_are_not_serial(gpu, monkeypatch):
    """On CUDA, a deterministic `index_add_` adds all values of one bin in turn."""
    confidence, correct = torch.rand(500), torch.rand(500) < 0.5
    expected = calibration(confidence, correct)
    task, index_add = learner_of(mlp(), tiny(26).graph).model.task, torch.Tensor.index_add_

    def atomic_only(*arguments):
        assert not torch.are_deterministic_algorithms_enabled()
        return index_add(*arguments)

    monkeypatch.setattr(torch.Tensor, "index_add_", atomic_only)
    with repeatable(gpu):
        close(calibration(confidence.to(gpu), correct.to(gpu)).cpu(), expected, 1e-10)
        assert task.class_counts(torch.tensor([2, 0, 2], device=gpu), None).tolist() == [1, 0, 2]


def test_an_old_torch_captures_but_stops_after_a_failed_capture(gpu, simulation, monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.12.1+cu126")
    assert type(chosen(gpu, mlp())) is CapturedLearner
    usual = CapturedLearner._padded_step
    monkeypatch.setattr(
        CapturedLearner, "_padded_step", lambda *given, **named: usual(*given, **named).cpu()
    )
    with pytest.raises(InputError, match=r"CUDA graph failed .* train\.capture=false"):
        chosen(gpu, mlp())
    simulation.faults.clear()


def test_a_worker_copies_a_graph_and_checks_a_setting_once(gpu, train, monkeypatch):
    configs = [small("graphsage", values={"device": "cuda", "seed": seed}) for seed in (0, 1)]
    expected, seen, choose = weights(train(configs[1])), [], job.choose_learner
    for name, value in vars(worker_memory.WorkerMemory(is_on=True)).items():
        monkeypatch.setattr(worker_memory.memory, name, value)

    def noting(model, *others):
        seen.append(model.backbone.graph.features)
        return choose(model, *others)

    monkeypatch.setattr(job, "choose_learner", noting)
    train(configs[0])
    monkeypatch.setattr(choice, "_reference_steps", no_compiler)
    second = train(configs[1])
    assert second.read_result()["captured"] and seen[0] is seen[1]
    identical(weights(second), expected)
