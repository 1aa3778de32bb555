"""The standard W&B workspace. Building it needs no network."""

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from propagation.errors import InputError

SPLITS = ("train", "valid", "test")
REGULARIZER = "regularizer.name"


def build(entity: str, project: str) -> workspaces.Workspace:
    chosen = panels.BarPlot(
        title="Test accuracy of the model chosen on validation",
        metrics=["metrics.test.accuracy"],
        groupby_aggfunc="mean",
        groupby_rangefunc="stddev",
    )
    sections = {
        "Losses by regularizer": [
            _curve("loss/objective"),
            *(_curve(f"{split}/nll") for split in SPLITS),
        ],
        "Accuracy": [
            chosen,
            panels.WeavePanelSummaryTable(table_name="accuracy"),
            *map(_curve, ("valid/accuracy", "test/accuracy", "test/ece")),
        ],
        "Label bias": [
            panels.LinePlot(title="Mean of p_c", x="epoch", metric_regex="^p_c_mean/"),
            panels.LinePlot(title="Spread of p_c", x="epoch", metric_regex="^p_c_std/"),
            panels.WeavePanelSummaryTable(table_name="p_c"),
        ],
        "Smoothing": [
            *map(_curve, ("alpha", "soft_label_entropy")),
            panels.WeavePanelSummaryTable(table_name="softmax_w"),
        ],
    }
    cell = ("dataset.name", "backbone.name", REGULARIZER)
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name="smoothgraph",
        sections=[
            workspaces.Section(name=name, panels=shown, is_open=True)
            for name, shown in sections.items()
        ],
        runset_settings=workspaces.RunsetSettings(groupby=list(map(workspaces.Config, cell))),
    )


def outline(view: workspaces.Workspace) -> str:
    lines = []
    for section in view.sections:
        titles = (getattr(p, "title", None) or f"table {p.table_name}" for p in section.panels)
        lines += [section.name, *(f"  {title}" for title in titles)]
    return "\n".join(lines)


def save(view: workspaces.Workspace) -> str:
    """Returns the workspace's address."""
    try:
        return view.save().url
    except Exception as error:
        raise InputError(
            f"W&B did not save the workspace in {view.entity}/{view.project} ({error}). "
            "Check `wandb login`, and run `smoothgraph sync` first to create the project."
        ) from error


def _curve(metric: str) -> panels.LinePlot:
    return panels.LinePlot(
        title=metric,
        x="epoch",
        y=[metric],
        aggregate=True,
        groupby=panels.Config(REGULARIZER),
        groupby_aggfunc="mean",
        groupby_rangefunc="stddev",
    )
