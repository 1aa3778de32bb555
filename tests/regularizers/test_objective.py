"""The wide regularizer contract, and the methods built on it, against their dense forms."""

import copy
import random
from collections import deque

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from propagation.errors import InputError
from propagation.forms import plain_torch
from propagation.masked_labels import mask_labels, with_labels
from regularizers.average import WeightAverage
from regularizers.base import Regularizer
from regularizers.flag import Flag
from regularizers.teacher import Teacher
from runner.commands.cli import main
from runner.config.compose import compose
from runner.config.settings import Settings
from runner.store.identity import RunSpec
from runner.training.learner import Learner
from runner.training.run import run
from tests.support.graphs import close, dense, mean_matrix, tiny, typed
from tests.support.runs import (
    SAMPLERS,
    Crash,
    checked,
    composed,
    identical,
    interrupted,
    learner_of,
    small,
    tensors,
    weights,
)
from tests.training.test_resume import assert_same_run, resumed

DATASET = tiny()
GRAPH = DATASET.graph
BACKBONES = (*SAMPLERS, "mlp", "sign")
EVERYTHING = ("also=[teacher,flag]", "features=masked_labels", "train.average=0.9")
NO_DROPOUT = {"backbone.dropout": 0.0}


def own(name, backbone="cluster_gcn", values=()):
    config = small(backbone, "ls", values)
    return config | {"regularizer": {"name": name, "_target_": f"{__name__}.{name}"}}


class Focal(Regularizer):
    def terms(self, log_probs, nodes, alpha):
        loss = self.hard_loss(log_probs, nodes)
        return {"focal": (1 - (-loss).exp()).square() * loss}


class Remembering(Regularizer):
    """Each kind of attribute enters the loss, so a resume that loses one gives other weights."""

    strength: float = 1.0

    def build(self):
        self.table = torch.zeros(self.graph.num_nodes, self.graph.num_classes)
        self.register_buffer("unsaved", torch.zeros(()), persistent=False)
        self.count, self.array, self.recent = 0, np.zeros(2), deque(maxlen=2)
        self.nested = {"all": [], "edges": self.graph.adjacency}
        self.start = self.running = torch.ones(()).expand(3)
        self.old_rng, self.python_rng = np.random.RandomState(0), random.Random(0)
        self.torch_rng, self.numpy_rng = torch.Generator().manual_seed(0), np.random.default_rng(0)

    def terms(self, log_probs, nodes, alpha):
        before, probs = self.table[nodes], log_probs.exp()
        self.table[nodes] = probs.detach().mean(0)
        self.count, self.strength = self.count + 1, self.strength * 0.9
        self.late = getattr(self, "late", 0) + probs.detach().sum()
        self.array += 1
        self.running = self.running / 2 + self.start * len(self.nested["edges"]) / 150
        self.lazy_rng = getattr(self, "lazy_rng", None) or np.random.default_rng(1)
        self.unsaved += 1
        self.recent.append(self.count)
        self.nested["all"].append(torch.tensor(1.0))
        noise = torch.rand((), generator=self.torch_rng) + self.numpy_rng.random()
        noise += self.old_rng.rand() + self.python_rng.random() + self.lazy_rng.random()
        noise += self.running[0]
        parts = self.late / 50, self.array[0], self.unsaved, *self.recent, *self.nested["all"]
        pull = self.strength * (sum(parts) + noise) * (probs - before).square().sum(-1)
        return {"hard": self.hard_loss(log_probs, nodes), "pull": pull}


class Listening(Regularizer):
    def attach_network(self, network):
        self.heard = [("attach", type(network).__name__)]

    def after_step(self, network, step):
        self.heard.append(("step", step))

    def after_epoch(self, network, epoch):
        self.heard.append(("epoch", epoch))
        network.eval()


def test_a_regularizer_with_only_terms_trains(train):
    rows = train(own("Focal"), DATASET).rows("metrics")
    assert rows[-1]["loss/focal"] < rows[0]["loss/focal"]
    assert rows[-1]["soft_label_entropy"] == 0


def test_hooks_are_called_in_order_and_leave_dropout_on():
    learner = learner_of(own("Listening"), GRAPH)
    for step in range(4):
        learner.after_step(step)
    assert learner.model.regularizer.heard == [
        ("attach", "ClusterGCN"),
        *[("step", 0), ("step", 1), ("step", 2), ("epoch", 0), ("step", 3)],
    ]
    assert learner.model.backbone.training


@pytest.mark.parametrize(
    "config",
    [
        lambda: own("Remembering"),
        lambda: small("graphsage", "teacher", {"regularizer.refresh": 2}, ["train.average=0.9"]),
        *(lambda b=b: small(b, "als", groups=EVERYTHING) for b in BACKBONES),
    ],
)
def test_all_state_resumes_and_stays_out_of_the_weights(train, places, monkeypatch, config):
    config = config() | places
    config["train"] |= {"checkpoint_seconds": 0, "epochs": 4}
    expected = train(config)
    at = expected.rows("epochs")[2]["step"] - 1
    monkeypatch.setattr(Learner, "step", interrupted(at)[0])
    with pytest.raises(Crash):
        run(config)
    folder, start = resumed(config, monkeypatch)
    assert start == at
    assert_same_run(folder, expected)
    assert {key for key in weights(folder) if "backbone" not in key} <= {"regularizer.relevance"}


def test_a_checkpoint_leaves_out_constants():
    assert "prior" not in learner_of(small("mlp"), GRAPH).state_dict()["attributes"][0]


def test_the_average_weighs_updates_geometrically():
    network, history = torch.nn.BatchNorm1d(3), []
    average = WeightAverage(network, 0.7)
    for _ in range(5):
        network.weight.data.normal_()
        network(torch.randn(4, 3))
        history.append(network.weight.detach().clone())
        average.update()
    shares = 0.7 ** torch.arange(4.0, -1, -1)
    with average.applied():
        close(network.weight.detach(), shares @ torch.stack(history) / shares.sum())
        assert network.num_batches_tracked == 5
    identical(network.weight.detach(), history[-1])


def test_the_average_is_chosen_and_saved_but_does_not_steer_training(train):
    once = {"train.eval_every": 99}
    plain, averaged = (small("cluster_gcn", "als", once | {"train.average": d}) for d in (0, 0.8))
    learner, total = learner_of(plain, GRAPH), 0
    for step, batch in enumerate(learner.batches(range(9))):
        learner.step(batch, step, 0.01 * (step // 3))
        total = 0.8 * total + 0.2 * learner.model.backbone.network.head.weight.detach()
    folder = train(averaged, DATASET)
    close(weights(folder)["backbone.network.head.weight"], total / (1 - 0.8**9))
    scores = folder.read_result()
    assert scores["last"] == scores["metrics"]
    assert folder.rows("metrics")[-1]["valid/nll"] == pytest.approx(scores["last"]["valid"]["nll"])


@pytest.mark.parametrize("dataset", [DATASET, typed(featured=1)], ids=["plain", "typed"])
@pytest.mark.parametrize("backbone", [*BACKBONES, "gcn", "gat", "appnp", "gcnii", "sgc"])
def test_unlabelled_rows_follow_the_training_ones_and_have_their_own_logits(backbone, dataset):
    exact = {
        "graphsage": {"backbone.fanouts": [-1, -1]},
        "cluster_gcn": {"backbone.batch_size": 6},
        "graphsaint": {"backbone.batch_size": 2000},
    }
    model = learner_of(small(backbone, "teacher", exact.get(backbone, {})), dataset.graph).model
    batch, graph = model.batch(0, 0), dataset.graph
    assert torch.isin(batch.nodes, graph.train).all()
    assert len(batch.unlabelled) and not torch.isin(batch.unlabelled, graph.train).any()
    rows = torch.cat([batch.nodes, batch.unlabelled])
    close(model.logits()[rows], model.eval().backbone(batch, 0).logits[0], 1e-4)


def test_graphsage_visits_every_unlabelled_node_in_turn():
    model = learner_of(small("graphsage", "teacher"), GRAPH).model
    seen = torch.cat([model.batch(*divmod(step, 3)).unlabelled for step in range(5)])
    assert sorted(seen.tolist()) == sorted({*range(60)} - {*GRAPH.train.tolist()})


@pytest.mark.parametrize("refresh", [0, 1])
def test_the_teachers_loss_is_the_kl_from_confident_sharpened_labels(refresh):
    values = {
        "regularizer.confidence": 0.5,
        "regularizer.weight": 2,
        "regularizer.refresh": refresh,
    }
    model = learner_of(small("mlp", "teacher", values | NO_DROPOUT), GRAPH).model
    teacher = copy.deepcopy(model.backbone.network)
    for name, value in teacher.named_parameters():
        value.data = model.regularizer.average.weights[f"network.{name}"].normal_(0, 0.3)
    model.regularizer.before_epoch(0, model.infer)
    batch = model.batch(0, 0)
    x = GRAPH.features[batch.unlabelled]
    taught, student = teacher(x).softmax(1), model.backbone.network(x).softmax(1)
    confident = taught.amax(1) >= 0.5
    assert 0 < confident.sum() < len(x)
    target = taught**2 / (taught**2).sum(1, keepdim=True)
    expected = 0.3 * 2 * (target * (target / student).log()).sum(1)[confident].mean()
    close(model(batch, 0, [0.3])["teacher"], expected)


@pytest.mark.parametrize("sparse", [False, True])
def test_flag_accumulates_the_gradients_of_the_papers_loop(monkeypatch, sparse):
    graph, size = tiny(sparse=sparse).graph, 0.05
    config = small("mlp", "flag", NO_DROPOUT | {"regularizer.step_size": 2 * size})
    model = learner_of(config, graph).model
    x, network = dense(graph.features)[graph.train], copy.deepcopy(model.backbone.network)
    noise = (model.regularizer._with_noise(x, size) - x).requires_grad_()
    assert -size <= noise.min() < -0.9 * size and 0.9 * size < noise.max() <= size
    start = x + noise.detach()
    monkeypatch.setattr(Flag, "_with_noise", lambda *_: start)
    total = 0
    for _ in range(3):
        loss = F.cross_entropy(network(x + noise), graph.train_labels) / 3
        loss.backward()
        noise, total = (noise + size * noise.grad.sign()).detach().requires_grad_(), total + loss
    found = model(model.batch(0, 0), 0, [0.5])["hard"]
    found.backward()
    close(found, total)
    close([p.grad for p in model.parameters()], [p.grad for p in network.parameters()])


def test_masked_labels_are_the_shown_ones_spread_over_the_graph():
    graph, mean = with_labels(GRAPH, 0.25, 2), mean_matrix(dense(GRAPH.adjacency))
    labels = torch.zeros(60, 3)
    labels[GRAPH.train, GRAPH.train_labels] = 1

    def joined(y):
        return torch.cat([GRAPH.features, y, mean @ y, mean @ mean @ y], 1)

    close(graph.features, joined(labels))
    first, second = mask_labels(graph.masking, 0, 0), mask_labels(graph.masking, 0, 1)
    assert first.hidden.sum() == 18 and not torch.equal(first.hidden, second.hidden)
    close(first.features, joined(labels * ~first.hidden[:, None] * 4))


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("backbone", BACKBONES)
def test_no_scored_label_is_in_its_batchs_input(backbone, sparse):
    graph, config = tiny(sparse=sparse).graph, small(backbone, "plain", groups=EVERYTHING[1:2])
    batch = learner_of(config, graph).model.batch(1, 0)
    assert len(batch.nodes)
    changed = copy.copy(graph)
    scored = torch.isin(graph.train, batch.nodes)
    object.__setattr__(changed, "train_labels", (graph.train_labels + scored) % 3)
    identical(tensors(learner_of(config, changed).model.batch(1, 0)), tensors(batch))


@pytest.mark.parametrize("backbone", BACKBONES)
def test_masked_labels_teach_a_graph_whose_features_say_nothing(train, backbone):
    dataset = tiny(300)
    dataset.graph.features.uniform_()
    values = {
        "train.epochs": 30,
        "train.lr": 0.02,
        "backbone.batch_size": 3 if backbone == "cluster_gcn" else 40,
    }
    result = train(small(backbone, "plain", values, EVERYTHING[1:2]), dataset).read_result()
    assert result["metrics"]["test"]["accuracy"] > 0.75


@pytest.mark.parametrize(
    "dataset", [tiny(120, sparse=True), typed(featured=1)], ids=["csr", "typed"]
)
@pytest.mark.parametrize("backbone", BACKBONES)
def test_everything_together_learns(train, backbone, dataset):
    values = {"train.epochs": 8, "train.lr": 0.03}
    rows = train(small(backbone, "als", values, EVERYTHING), dataset).rows("metrics")
    assert rows[-1]["loss/hard"] < rows[0]["loss/hard"]
    assert {"loss/hard", "loss/soft", "loss/kl", "loss/teacher"} <= rows[-1].keys()


@pytest.mark.parametrize("backbone", BACKBONES)
def test_the_code_that_a_gpu_runs_follows_the_compiled_one(train, backbone):
    config = small(backbone, "als", groups=EVERYTHING)
    with plain_torch():
        plain = train(config, DATASET).rows("metrics")[-1]
    assert plain["valid/nll"] == pytest.approx(
        train(config, DATASET).rows("metrics")[-1]["valid/nll"], abs=5e-3
    )


def test_a_further_regularizer_adds_what_it_changes_at_its_own_pace():
    def objective(config, alpha):
        model = learner_of(config, GRAPH).model
        return sum(model(model.batch(0, 0), 0, model.alphas(alpha, 2), epoch=2).values())

    plain, ls, als = (small("mlp", name, NO_DROPOUT) for name in ("plain", "ls", "als"))
    pacing = {"_target_": "regularizers.pacing.linear", "rate": 0.04}
    both = als | {"also": {"ls": ls["regularizer"] | {"pacing": pacing}}}
    expected = objective(als, 0.3) + objective(ls, 0.08) - objective(plain, 0)
    close(objective(both, 0.3), expected)


def test_further_regularizers_and_their_order_enter_the_id():
    lists = ("none", "teacher", "[teacher,flag]", "[flag,teacher]")
    assert (
        len(
            {
                RunSpec.of(Settings.of(small("mlp", groups=[f"also={names}"])), {}).id
                for names in lists
            }
        )
        == 4
    )


@pytest.mark.parametrize(
    ("backbone", "groups", "message"),
    [
        ("sgc", ["features=masked_labels"], "SGC cannot take features=masked_labels"),
        ("grand_plus", ["also=teacher"], "needs unlabelled nodes"),
        ("grand", ["also=flag"], "cannot have its input features changed"),
        ("mlp", ["also=teacher", "also.teacher.pacing=full"], "pacing@also.teacher.pacing=NAME"),
        ("mlp", ["+also.x=3"], "also.x names no class"),
        ("mlp", ["+also.x._target_=backbones.mlp.MLP"], "is no Regularizer"),
        ("mlp", ["also=teacher", "also.teacher.decay=1"], "also.teacher.decay=1 is not allowed"),
    ],
)
def test_a_method_that_cannot_work_says_so(train, backbone, groups, message):
    with pytest.raises(InputError, match=message):
        train(small(backbone, "plain", groups=groups), DATASET)


@pytest.mark.parametrize("backbone", ["graphsaint", "sign"])
def test_the_recipe_is_its_parts_and_the_command_line_wins(backbone):
    parts = ["regularizer=plain", "features=masked_labels", "train.average=0.98"]
    for extra in ([], ["regularizer=als"], ["features=raw"]):
        kept = [part for part in parts if not extra or part[:8] != extra[0][:8]]
        named, spelled = (
            composed(f"backbone={backbone}", *own, *extra) for own in (["recipe=strong"], kept)
        )
        assert RunSpec.of(Settings.of(named), {}).id == RunSpec.of(Settings.of(spelled), {}).id


def test_a_backbone_that_cannot_mask_labels_is_refused_before_any_data():
    with pytest.raises(InputError, match=r"APPNP cannot take .*recipe=strong"):
        checked(composed("backbone=appnp", "recipe=strong"))


def test_a_preset_wins_over_the_recipe(tmp_path):
    (tmp_path / "preset" / "mlp").mkdir(parents=True)
    (tmp_path / "preset/mlp/demo.yaml").write_text("# @package _global_\ntrain: {average: 0.5}")
    assert compose(["backbone=mlp", "recipe=strong"], tmp_path)["train"]["average"] == 0.5


def test_a_sweeps_table_names_the_recipe(places, capsys):
    where = [f"{key}={path}" for key, path in places.items()]
    quick = ["backbone=mlp", "train.epochs=1", "tracker=none", "sweep.workers=1"]
    assert main(["train", "-m", "recipe=none,strong", *quick, *where]) == 0
    table = capsys.readouterr().out.partition("Mean ±")[2]
    assert "recipe=strong" in table and "_target_" not in table


@pytest.mark.parametrize("kind", [Teacher, Flag])
def test_a_regularizer_of_the_network_is_not_taken_for_a_loss(kind):
    with pytest.raises(InputError, match="acts on the network"):
        kind(GRAPH)(torch.zeros(len(GRAPH.train), GRAPH.num_classes), GRAPH.train, 1.0)
