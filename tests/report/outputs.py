"""An output folder with real manifests and settings, whose scores the test dictates."""

import csv
import json
from unittest.mock import patch

from runner.config.compose import Composer
from runner.report import closing_table, report
from runner.store import FORMAT, manifest
from runner.store.failure import Failure
from runner.store.identity import code_of
from runner.sweep import plan
from runner.tracking.recorder import record_failure
from runner.training.reuse import USUAL

CLASSES = ["a_b & c", "=1+1", "<b>$x$"]


def by_seed(config):
    return 0.5 + 0.01 * config["seed"]


def edited(module):
    """Within this context, sweeps are planned as if the module's file had other content."""

    def other_code(config):
        return {name: "0" * 16 if name == module else h for name, h in code_of(config).items()}

    return patch("runner.sweep.plan.code_of", other_code)


class Outputs:
    def __init__(self, folder):
        self.root, self.out = folder / "outputs", folder / "report"
        self.places = [f"{key}_root={folder / key}" for key in ("data", "cache")]
        self.places += [f"output_root={self.root}", "tracker=none"]

    def plan(self, *overrides, data=True, config_dir=None, wish=USUAL):
        """With `data`, empty files stand in for the graphs: a report never opens them."""
        composer = Composer(config_dir)
        found = plan.make(plan.requests([*overrides, *self.places], composer)[0], composer)
        plan.identify(found.jobs, wish, dry_run=True)
        if data:
            for path in {self.root / path for job in found.jobs for path in job.missing}:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch()
            plan.identify(found.jobs, wish, dry_run=True)
        return found

    def sweep(self, *overrides, data=True, config_dir=None, **scores):
        found = self.plan(*overrides, data=data, config_dir=config_dir)
        manifest.write(found.output_root, found.manifest)
        for job in found.runs:
            finish(job, **scores)
        return found.jobs

    def singles(self, *overrides, **scores):
        jobs = self.plan(*overrides).jobs
        for job in jobs:
            finish(job, **scores)
        return jobs

    def report(self, name=None, **options):
        return report(self.root, self.out, name and manifest.named(self.root, name), **options)

    def closing_table(self, name):
        return closing_table(self.root, manifest.named(self.root, name))

    def table(self, name):
        (path,) = self.out.glob(f"{name}.csv" if "/" in name else f"*/{name}.csv")
        with path.open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))


def finish(job, test=by_seed, valid=by_seed, curves=False):
    """`test` and `valid` give a config's accuracy. Figures need `curves`."""
    config, folder = job.config, job.folder
    accuracy = {"train": 1.0, "valid": valid(config), "test": test(config)}
    scores = {s: {"accuracy": a, "nll": 1 - a, "ece": a / 10} for s, a in accuracy.items()}
    result = {"format": FORMAT, "id": job.id, "config": config}
    result |= {"data": job.run.data, "code": job.run.code}
    result |= {"metrics": scores, "last": scores, "class_names": CLASSES, "data_differences": []}
    result |= {"seconds": {"total": 10.0 + config["seed"]}, "device": "cpu", "threads": 1}
    folder.path.mkdir(parents=True, exist_ok=True)
    if curves:
        share = 1 / (config["backbone"].get("batch_size") or 1)
        result["label_bias"] = {"mean": [0.25, 0.75], "std": [share, 0.0]}
        result["reliability"] = {
            "count": [0, 10 + 20 * config["seed"], 50],
            "confidence": [0.0, 0.5, 0.9],
            "accuracy": [0.0, 0.2 + 0.4 * config["seed"], 0.8],
        }
        rows = [
            {"step": 5 * epoch, "epoch": epoch}
            | {f"{split}/nll": (2 - a) / epoch for split, a in accuracy.items()}
            | {"valid/accuracy": accuracy["valid"] - 0.3 / epoch}
            for epoch in (1, 2, 3)
        ]
        folder.stream("metrics").write_text("".join(json.dumps(row) + "\n" for row in rows))
        relevance = "class,a,b,c\na,0.7,0.2,0.1\nb,0.3,0.6,0.1\nc,0.0,0.5,0.5\n"
        (folder.path / "softmax_w.csv").write_text(relevance)
    folder.result.write_text(json.dumps(result))


def fail(job, kind, message="It broke."):
    job.folder.result.unlink()
    record_failure(Failure(kind, message), job.run)
