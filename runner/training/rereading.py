"""Whether today's code reads a stored run's data as that run did. If not, --reuse leaves it."""

from propagation.errors import InputError
from runner import data
from runner.data.dataset import Dataset
from runner.data.request import Request
from runner.scores import MACRO_F1
from runner.store import Row, RunFolder, migration
from runner.store.identity import IN_MEMORY, RunSpec
from runner.training.assembly import load_dataset
from runner.training.task import metric_for


def reads_alike(spec: RunSpec, folder: RunFolder, record: Row, given: Dataset | None) -> bool:
    """`record` has the stored run's `config` and `code`. `given` is a graph in memory."""
    settings, section = spec.settings, dict(spec.settings.dataset.values)
    if section["_target_"] != IN_MEMORY and Request.of(section).is_named:
        return True  # Its files alone decide.
    try:
        today = given or load_dataset(settings, spec.data)
        if section["_target_"] == migration.TABLE:
            fit = data.Fit.read(folder.fit) if folder.fit.exists() else None
            if migration.is_old(record["code"]):
                section, fit = migration.old_table(record["config"]["dataset"], section), None
            places = settings.data_root, settings.cache_root
            then = data.load(section, *places, None, settings.protocol.given_inductive, fit)
            if then.content != today.content:
                return False
    except InputError:
        return False
    if settings.train.metric != "auto" or not (rows := folder.rows("metrics")):
        return True
    return (f"valid/{MACRO_F1}" in rows[0]) == (metric_for(today, "auto") == MACRO_F1)
