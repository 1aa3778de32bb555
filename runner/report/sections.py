"""Turns a sweep into a section, as the `report` keys of its experiment ask."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, Self

from propagation.errors import InputError
from runner.config.schema import bind, checked
from runner.report import (
    classes,
    comparisons,
    figures,
    grids,
    names,
    notes,
    paper,
    runs_csv,
    tables,
    verdict,
)
from runner.report.document import Figure, Section, slug
from runner.report.groups import (
    SMOOTHING,
    Group,
    bucket,
    by_axes,
    by_settings,
    by_task,
    chosen,
    chosen_by,
    leading,
    ranked,
    split_by,
)
from runner.report.runs import Run, Sweep
from runner.report.search import add_search, choices
from runner.store import Row
from runner.store.metrics import (
    ACCURACY,
    BEFORE_POST,
    ECE,
    METRICS,
    NLL,
    RAW_NLL,
    SECONDS,
    VALID,
    Metric,
)
from runner.store.result import NAMES
from runner.sweep.grid import METHOD

View = Literal[
    "overview", "by_dataset", "search", "label_bias", "losses", "sensitivity", "relevance", "study"
]
Measure: Any = Literal[*METRICS]
WITH_SCORES = ("overview", "by_dataset", "study")
NO_PAIRS = (
    "There is no paired test: each row differs from the baselines in more than its regularizer. "
    "List the tuned keys in experiment.report.choose, or use `smoothgraph study`."
)
FURTHER_COLUMNS = {"label_bias": ("last_nll", "label_bias"), "losses": ("last_nll",)}


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The keys under `experiment.report`."""

    title: str | None = None
    view: View = "overview"
    published: Literal["als", "grand"] | None = None
    metrics: Sequence[Measure] = ("accuracy",)
    """What the terminal shows and compares, and what `sensitivity` draws.

    `accuracy` gives way to the runs' `train.metric`.
    """
    baselines: Sequence[str] = ("plain", "ls")
    """The regularizers that the others are compared with."""
    reference: dict[str, Any] | None = None
    """Instead, the settings of the one method that all others are compared with."""
    choose: Sequence[str] = ()
    """Keys whose values are chosen on validation."""
    along: Sequence[str] = ()
    """The keys on the horizontal axes of `sensitivity`."""
    reliability: bool = True

    @classmethod
    def of(cls, experiment: Row) -> Self:
        written = checked("experiment.report", experiment.get("report") or {}, Row)
        return bind("experiment.report", cls, written)()


def of_sweep(sweep: Sweep, out: Path) -> Section:
    section = Section(slug(sweep.name), sweep.name)
    try:
        layout = Layout.of(sweep.experiment)
    except InputError as error:
        layout = Layout()
        section.notes.append(str(error))
    section.title = layout.title or section.title
    every = groups = by_axes(sweep.runs, sweep.trials)
    if sweep.experiment.get("train") is False:
        section.tables.append(tables.sizes(groups, layout.published))
    elif layout.view == "search" and groups:
        add_search(section, groups, layout.published, out)
    else:
        groups = chosen(groups, layout.choose) if layout.choose else groups
        if any(group.tuned for group in every):
            groups = [group for task in by_task(groups) for group in task]
            layout = replace(layout, view="study") if layout.view == "overview" else layout
            section.notes += filter(None, map(verdict.of, by_task(groups)))
        _fill(section, groups, layout)
    return _finished(section, groups, every)


def of_single_runs(runs: Sequence[Run]) -> Section:
    section = Section("single-runs", "Runs outside the sweeps")
    groups = by_settings(runs)
    if len(split_by(groups, "backbone")) > 1:
        section.notes.append(
            "Different backbones may also differ in settings that are not shown, such as their "
            "epochs. Each run's config.yaml has them all."
        )
    _fill(section, groups, Layout())
    return _finished(section, groups, groups)


def _finished(section: Section, groups: Sequence[Group], every: Sequence[Group]) -> Section:
    """Add the notes on the `groups` in the tables, and runs.csv with `every` group."""
    caveats = notes.caveats(groups)
    section.notes += notes.remarks([run for group in every for run in group.runs])
    for table in section.tables:
        table.notes += caveats
    if not any(table.headline for table in section.tables):
        section.notes += caveats
    if any(group.finished for group in every):
        section.files["runs.csv"] = runs_csv.text(every)
    return section


def _asked(groups: Sequence[Group], layout: Layout) -> list[Metric]:
    each = (leading(groups) if name == "accuracy" else [METRICS[name]] for name in layout.metrics)
    return list(dict.fromkeys(metric for metrics in each for metric in metrics))


def _compares_methods(groups: Sequence[Group], layout: Layout) -> bool:
    """A grid over numbers does not, and neither does the tuning of a study."""
    several = any(len({str(group.kind) for group in task}) > 1 for task in by_task(groups))
    return several and list(layout.metrics) != ["valid"] and layout.view in WITH_SCORES


def _fill(section: Section, groups: Sequence[Group], layout: Layout) -> None:
    if not groups:
        return
    _add_means(section, groups, layout, _asked(groups, layout))
    _add_differences(section, groups, layout)
    if any(group.tuned or any(r.choices for r in group.records) for group in groups):
        chose = choices(groups)
        chose.headline = bool(layout.choose)
        section.tables += [chose] if chose.rows else []
    if _compares_methods(groups, layout):
        named = METHOD in groups[0].labels
        for table in section.tables:
            table.headline &= not (named and layout.view != "by_dataset")
        main, diagram = paper.main(groups)
        main.headline = named or (layout.view != "by_dataset" and len(by_task(groups)) > 1)
        section.tables[:0] = [main, replace(paper.cost(groups), headline=named)]
        section.figures += [diagram] if diagram else []
    if any(group.results for group in groups):
        _add_figures(section, groups, layout, _asked(groups, layout))


def _add_means(
    section: Section, groups: Sequence[Group], layout: Layout, asked: list[Metric]
) -> None:
    stored = [metric for metric in METRICS.values() if any(g.values(metric) for g in groups)]
    if layout.view == "by_dataset":
        rivals = attrgetter("task") if layout.reference else tables.same_but_smoothing
        post = [BEFORE_POST] if BEFORE_POST in stored else []
        for metric in dict.fromkeys([*leading(groups), *post, VALID, NLL, ECE, SECONDS, *asked]):
            own = _scored_by(metric, groups, layout)
            table = tables.by_dataset(own, metric, layout.published, rivals)
            section.tables.append(replace(table, headline=metric in asked))
        return
    last = [METRICS[name] for name in FURTHER_COLUMNS.get(layout.view, ("nll", "ece"))]
    main = list(dict.fromkeys([VALID, *asked, *last]))
    section.tables.append(tables.overview(groups, main))
    if rest := [metric for metric in stored if metric not in main]:
        more, title = tables.overview(groups, rest), "Further measures, mean ± std"
        section.tables.append(replace(more, name="more", title=title, headline=False))


def _scored_by(metric: Metric, groups: Sequence[Group], layout: Layout) -> list[Group]:
    """Where the data sets differ in their metric, each score is shown for those that have it."""
    if metric not in leading(groups) or (metric is not ACCURACY and metric.name in layout.metrics):
        return list(groups)
    datasets = split_by(groups, "dataset")
    return [g for own in datasets if not chosen_by(own) or metric in leading(own) for g in own]


def _add_differences(section: Section, groups: Sequence[Group], layout: Layout) -> None:
    further, asked = [NLL, ECE], _asked(groups, layout)
    if layout.reference:
        families = [(comparisons.against_reference(groups, layout.reference), list(groups), "")]
    elif layout.view == "study" or METHOD in groups[0].labels:
        # A table for each task, so that p is corrected within it.
        families = [(comparisons.against_earlier(g), g, names.task(g[0])) for g in by_task(groups)]
        further.append(RAW_NLL)
    else:
        pairs = comparisons.against_regularizers(groups, layout.baselines, layout.choose)
        families = [(pairs, list(groups), "")]
        finished = {group.labels["regularizer"] for group in groups if group.finished}
        if not pairs and len(finished) > 1 and finished & set(layout.baselines):
            section.notes.append(NO_PAIRS)
    if layout.view == "overview" and grids.swept_keys(groups):
        asked = [VALID if metric in leading(groups) else metric for metric in asked]
    metrics = dict.fromkeys([*asked, *leading(groups), *further])
    for metric, (pairs, among, task) in product(metrics, families):
        scored = set(_scored_by(metric, groups, layout))
        table = comparisons.paired_table([p for p in pairs if p[0] in scored], metric, among)
        table.headline = metric in asked and layout.view in WITH_SCORES
        table.title += task and f": {task}"
        # Which run pays for the preprocessing depends on their order, so times get no test.
        if table.rows and metric is not SECONDS:
            section.tables.append(table)


def _add_figures(
    section: Section, groups: Sequence[Group], layout: Layout, asked: list[Metric]
) -> None:
    def add(make: Callable[[list[Group]], Figure | None], subjects: list[list[Group]]) -> None:
        """A figure for each list of groups."""
        for subject in subjects:
            try:
                if figure := make(subject):
                    figure.title = next((names.dataset(g) for g in subject if g.mark), "")
                    section.figures.append(figure)
            except InputError as error:
                section.notes.append(f"A figure is left out: {error}")

    # Unfinished methods stay among these, so that the others keep their colours.
    per_task = [task for task in by_task(groups) if any(group.results for group in task)]
    compared, groups = _compares_methods(groups, layout), [g for g in groups if g.results]
    per_dataset, per_cell = split_by(groups, "dataset"), split_by(groups, "dataset", "backbone")
    match layout.view:
        case "label_bias":
            alike = bucket(groups, lambda group: group.without(figures.BATCH_SIZE, *SMOOTHING))
            add(figures.label_bias, list(alike.values()))
        case "losses":
            add(figures.losses, per_cell)
        case "relevance":
            add(classes.relevance, [[group] for group in groups])
        case "sensitivity":
            add(lambda cell: grids.sensitivity(cell, asked, layout.along), per_cell)
        case "overview":
            add(lambda cell: grids.sensitivity(cell, [VALID]), per_cell)
            add(lambda alike: grids.along_protocol(alike, leading(alike)), per_dataset)
            add(grids.heat_maps, split_by(groups, *NAMES, METHOD))
            add(figures.learning_curves, per_task)
        case "study":
            add(lambda alike: grids.along_protocol(alike, leading(alike)), per_dataset)
            add(figures.learning_curves, per_task)
    if compared:
        add(figures.by_degree, per_task)
        add(figures.by_homophily, per_task)
    if layout.view in WITH_SCORES:
        if layout.reliability:
            add(figures.reliability, per_task)
        by_class = split_by((group for group in groups if group.first.per_class), "dataset")
        best = [(ranked(rivals) or rivals)[:1] for rivals in by_class]
        section.tables += [classes.score_table(group) for (group,) in best]
        add(classes.confusion, best)
