"""What validation chose: in the search around ALS's settings (Table 6), and in a study.

No choice here reads a test score.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from propagation.errors import InputError
from runner.report import names, published, tables
from runner.report.document import Cell, Section, Table, distinct, slug
from runner.report.groups import Group, beneath, bucket, heading, ranked
from runner.report.runs import shown
from runner.store import Row
from runner.store.identity import flatten
from runner.store.metrics import VALID
from runner.sweep import preset

SYMBOLS = {
    "r": "pacing.rate",
    "γ": "regularizer.kl_weight",
    "β": "regularizer.residual",
    "K": "regularizer.steps",
}
SEARCHED = ("preset.als", *SYMBOLS.values())
LABELS = ["Data set", "Backbone", "Settings"]


def add_search(section: Section, groups: Sequence[Group], paper: str | None, out: Path) -> None:
    """`out` is the report's folder, which the commands in the presets name."""
    searched = {key for group in groups for key in group.labels if beneath(key, SEARCHED)}
    labels = LABELS if names.parts(groups[0], searched)["Settings"] else LABELS[:2]
    score = heading(VALID, groups)

    def table(name: str, title: str, *more: str) -> Table:
        section.tables.append(Table(name, title, [*labels, *SYMBOLS, *more], [], len(labels)))
        return section.tables[-1]

    in_force = table("in-force", "Settings in force", "Paper")
    in_force.notes = [published.note(paper)] if paper else []
    chosen = table("chosen", "Chosen on validation", score, "In force (%)", "Finished", "Preset")
    chosen.notes = ["The best of many is optimistic. Measure a chosen preset on other seeds."]
    section.tables.append(replace(tables.overview(groups, [VALID]), name="search", headline=False))
    for candidates in bucket(groups, lambda group: group.without(*SEARCHED)).values():
        start, best = candidates[0], next(iter(ranked(candidates)), None)
        label = [Cell(names.parts(start, searched)[column]) for column in labels]
        theirs = published.lookup("settings", paper, start)
        quoted = Cell(", ".join(theirs[symbol] for symbol in SYMBOLS) if theirs else "–")
        in_force.rows.append([*label, *_values(_in_force(start)), quoted])
        finished = Cell(f"{len(ranked(candidates))} of {len(candidates)}")
        path = Cell(_add_preset(section, best, out) if best else "–")
        outcome = [(best or start).cell(VALID), start.cell(VALID), finished, path]
        chosen.rows.append([*label, *_values(best.settings if best else {}), *outcome])


def _add_preset(section: Section, best: Group, out: Path) -> str:
    """Returns its path within the section's folder."""
    cell = "/".join(slug(best.axes.get(key, best.labels[key])) for key in ("backbone", "dataset"))
    # A config folder holds one preset per cell, so a cell's further variants get their own.
    taken = {path.partition("/")[0] for path in section.files if path.endswith(f"/{cell}.yaml")}
    folder = distinct("conf", taken)
    own = [o for o in best.entry.overrides if o.partition("=")[0].lstrip("+") in best.axes]
    how = f", with seeds {', '.join(str(result.seed) for result in best.results)}"
    text, command = preset.written(
        best.first.config, how, out / section.name / folder, own, SEARCHED
    )
    if not section.files:
        section.notes.append(f"To train with a chosen preset: {command}")
    section.files[path := f"{folder}/preset/{cell}.yaml"] = text
    return path


def _in_force(group: Group) -> Row:
    """From a finished run, or else from the config files, which need no data."""
    if group.results:
        return group.settings
    from runner.config.compose import compose

    try:
        return flatten(compose(group.entry.overrides))
    except InputError:
        return {}  # Its files lie in a --config-dir that the report does not know.


def _values(settings: Row) -> list[Cell]:
    return [Cell(shown(settings.get(key, "–"))) for key in SYMBOLS.values()]


def choices(groups: Sequence[Group]) -> Table:
    """Each row's own settings, and those that were chosen for it: by split, if they differ."""
    columns = names.varying(groups) or ["Regularizer"]
    rows = []
    for group in groups:
        own = {key: group.axes[key] for key in group.entry.own if key in group.axes}
        by_split: dict[tuple[str, str], None] = {}
        for run, record in group.finished:
            chosen = (
                own | (run.entry.tuned or {}) | {k: shown(v) for k, v in record.choices.items()}
            )
            by_split[str(record.replicate[0]), names.assignments(chosen) or "–"] = None
        for text, same in bucket(by_split, lambda pair: pair[1]).items():
            splits = "all" if len(same) == len(by_split) else ", ".join(split for split, _ in same)
            rows.append([*tables.label_cells(group, columns), Cell(splits), Cell(text)])
    title, header = "Each row's settings, as given or chosen", [*columns, "Splits", "Overrides"]
    return Table("chosen", title, header, rows, len(columns) + 2, headline=False)
