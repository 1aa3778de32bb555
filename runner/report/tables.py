"""Tables of means over groups, and of the data sets' sizes."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace

from runner.report import names, published
from runner.report.document import Cell, Table
from runner.report.groups import (
    SMOOTHING,
    Group,
    bucket,
    chosen_by,
    heading,
    ranked,
    split_by,
)
from runner.store import Row
from runner.store.metrics import BEFORE_POST, LABEL_BIAS, LAST_NLL, SECONDS, VALID, Metric
from runner.sweep.grid import METHOD

NOTES = {
    LAST_NLL: "Last epoch: the final model. Other scores are of the model chosen on validation.",
    LABEL_BIAS: "Std of p_c: how much a class's share varies between batches, mean over classes.",
    SECONDS: "Time spans loading, preprocessing that was not yet cached, training and testing.",
}
RANK = "Rank is by validation, and the earlier row wins a tie. Choose by it, not by a test score."
COUNTS = ("nodes", "edges", "classes", "features")
EDGES = (
    "Measured edges are undirected and count once, without self loops. "
    "Shares are of the nodes that are in a split."
)


def same_but_smoothing(group: Group) -> Hashable:
    return group.without(*SMOOTHING)


def label_cells(group: Group, columns: Sequence[str], skip: Sequence[str] = ()) -> list[Cell]:
    texts = names.parts(group, skip)
    return [Cell(texts[column]) for column in columns]


def _ranks(groups: Sequence[Group]) -> dict[Group, int]:
    """Among the groups with the same validation nodes and metric. A lone one has no rank."""
    same_nodes = bucket(groups, lambda group: (*chosen_by([group]), group.task))
    contests = (rivals for rivals in same_nodes.values() if len(rivals) > 1)
    return {group: rank for rivals in contests for rank, group in enumerate(ranked(rivals), 1)}


def overview(groups: Sequence[Group], metrics: Sequence[Metric]) -> Table:
    """A row per group and a column per metric. If validation leads, the rows get its ranks."""
    columns = names.varying(groups) or ["Method" if METHOD in groups[0].labels else "Regularizer"]
    if any(group.mark for group in groups) and "Data set" not in columns:
        # A CSV file has no title, so only a column can say that the data is not the published one.
        columns.insert(0, "Data set")
    header = [*columns, *(heading(metric, groups) for metric in metrics), "n"]
    ranks, notes = _ranks(groups) if metrics[0] is VALID else {}, _notes(groups, metrics)
    if ranks:
        header.insert(len(columns) + 1, "Rank")
        notes.insert(0, RANK)
    rows = []
    for group in groups:
        first, *others = (group.cell(metric, count=False) for metric in metrics)
        best = ranks.get(group) == 1
        rows.append([*label_cells(group, columns), replace(first, strong=best)])
        if ranks:
            rows[-1].append(Cell("best" if best else str(ranks.get(group, "–")), strong=best))
        rows[-1] += [*others, Cell(group.count)]
    title = names.titled("Mean ± std over n runs", groups)
    return Table("overview", title, header, rows, len(columns), notes)


def by_dataset(
    groups: Sequence[Group],
    metric: Metric,
    paper: str | None = None,
    rivals: Callable[[Group], Hashable] = same_but_smoothing,
) -> Table:
    """A row per method and a column per data set. The best mean among `rivals` is strong."""
    blocks = bucket(groups, lambda group: group.without("dataset", *SMOOTHING)).values()
    methods = [
        row for block in blocks for row in bucket(block, lambda g: g.without("dataset")).values()
    ]
    columns = [name for name in names.varying(groups) if name != "Data set"]
    columns = columns or ["Method" if METHOD in groups[0].labels else "Backbone"]
    header, rows = list(columns), [label_cells(method[0], columns) for method in methods]
    usual, over = usual_count(groups)
    cells, notes = _cells(groups, metric, rivals, usual), _notes(groups, [metric])
    cells = {g: replace(cell, remarks=published.remarks(paper, g)) for g, cell in cells.items()}

    def add_column(title: str, own: Mapping[Group, Cell]) -> None:
        header.append(title)
        for row, method in zip(rows, methods, strict=True):
            row.append(next((own[group] for group in method if group in own), Cell("–")))

    for alike in split_by(groups, "dataset"):
        # Cells that have not finished cannot know that the data is another.
        marked = [group for group in alike if group.mark]
        add_column(names.dataset((marked or alike)[0]), {group: cells[group] for group in alike})
        theirs = {g: published.lookup("scores", paper, g).get(metric.name) for g in alike}
        if paper and any(theirs.values()) and not marked:
            add_column("Paper", {group: Cell(text) for group, text in theirs.items() if text})
            notes = list(dict.fromkeys([*notes, published.note(paper)]))
    title = names.titled(f"{heading(metric, groups)}, mean ± std{over}", groups)
    return Table(metric.name, title, header, rows, len(columns), notes)


def usual_count(groups: Sequence[Group]) -> tuple[str | None, str]:
    """The number of runs that most cells have, and its words for a title."""
    counts = Counter(group.count for group in groups if group.complete and not group.mixed)
    usual = max(counts, key=counts.__getitem__, default=None)
    return usual, {None: "", "1": " over 1 run"}.get(usual, f" over {usual} runs")


def _cells(
    groups: Sequence[Group], metric: Metric, rivals: Callable[[Group], Hashable], usual: str | None
) -> dict[Group, Cell]:
    """Only a cell with another number of runs than the `usual` one states it."""
    cells = {group: group.cell(metric, count=group.count != usual) for group in groups}
    for family in bucket(groups, rivals).values():
        means = {group: cells[group].numbers.get("mean") for group in family}
        known = [mean for mean in means.values() if mean is not None]
        if len(known) > 1:
            best = max(known) if metric.higher_is_better else min(known)
            cells |= {g: replace(cells[g], strong=True) for g in family if means[g] == best}
    return cells


def _notes(groups: Sequence[Group], metrics: Sequence[Metric]) -> list[str]:
    notes = [NOTES[metric] for metric in metrics if metric in NOTES]
    if len(chosen_by(groups)) > 1 and {VALID, BEFORE_POST} & set(metrics):
        notes.append("Score: each run's own train.metric, which differs between these runs.")
    machines = {record.device for group in groups for record in group.records if record.device}
    if SECONDS in metrics and machines:
        notes.append(f"Measured on {', '.join(sorted(machines))}.")
    return notes


def sizes(groups: Sequence[Group], paper: str | None) -> Table:
    """A measured row per data set, with the paper's row beneath it."""
    header = ["Data set", "Source", *map(str.capitalize, COUNTS), "Train / valid / test"]
    rows, notes = [], [EDGES]
    for group in groups:
        texts = names.parts(group)
        label = Cell(", ".join(filter(None, [texts["Data set"], texts["Settings"]])))
        rows.append([label, Cell("measured"), *_measured(group)])
        theirs = published.lookup("datasets", paper, group)
        if paper and theirs:
            source = Cell("paper", remarks=published.remarks_on(paper, group.labels["dataset"]))
            rows.append([label, source, *_counts(theirs), Cell(theirs["shares"] or "–"), Cell("–")])
            notes[1:] = [f"{published.note(paper)} Its edges are counted in several ways."]
    return Table("statistics", "Sizes", [*header, "Homophily"], rows, 2, notes)


def _counts(found: Row) -> list[Cell]:
    return [Cell(f"{int(found[key]):,}", {"value": int(found[key])}) for key in COUNTS]


def _measured(group: Group) -> list[Cell]:
    found = group.entry.statistics
    if not found:
        return [Cell(group.sample.state)] * (len(COUNTS) + 2)
    splits = {split: found[split] for split in ("train", "valid", "test")}
    shares = " / ".join(f"{size / sum(splits.values()):.2f}" for size in splits.values())
    homophily = "–" if found["homophily"] is None else f"{found['homophily']:.2f}"
    return [*_counts(found), Cell(shares, splits), Cell(homophily, {"value": found["homophily"]})]
