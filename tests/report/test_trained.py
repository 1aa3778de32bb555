"""The report on files that real runs wrote."""

from runner.commands.cli import main
from runner.store import RunFolder

TINY = ["dataset.nodes=400", "dataset.edges=1200", "dataset.communities=8", "backbone.parts=8"]


def test_an_experiment_trains_once_and_reports_its_runs(outputs, capsys, monkeypatch):
    command = ["train", "-m", "experiment=demo", "seed=0,1", "train.epochs=2", "post=temperature"]
    command += [*TINY, "sweep.workers=1", "threads=1", *outputs.places]
    assert main(command) == 0
    first = capsys.readouterr().out
    written = {path: path.stat().st_mtime_ns for path in outputs.root.glob("runs/*/result.json")}
    empty = {"png": b"", "pdf": b""}  # The first report has drawn them all.
    monkeypatch.setattr("runner.report.files.pictures", lambda figure: (empty, ""))
    assert main(command) == 0
    assert capsys.readouterr().out == first
    assert {path: path.stat().st_mtime_ns for path in written} == written

    outputs.out = outputs.root / "reports" / "demo"
    results = [RunFolder(path.parent).read_result() for path in written]
    for row in outputs.table("overview"):
        own = [
            r for r in results if r["config"]["regularizer"]["name"] == row["Regularizer"].lower()
        ]
        assert len(own) == 2
        assert f"{50 * sum(r['metrics']['test']['accuracy'] for r in own):.2f} ±" in first
    assert "Test accuracy before post (%)" in outputs.table("more")[0]
    assert (outputs.out / "demo" / "reliability-demo.pdf").exists()
    (path,) = outputs.out.glob("demo/classes-*.csv")
    by_class = outputs.table(f"demo/{path.stem}")
    assert len(by_class) == len(results[0]["class_names"])
    assert sum(int(row["Test nodes"]) for row in by_class) == sum(results[0]["per_class"]["nodes"])
    assert list(outputs.out.glob("demo/confusion-*.pdf"))


def test_the_table_of_sizes_counts_the_real_graph(outputs, real_data, capsys):
    places = [*outputs.places, f"data_root={real_data}"]
    assert main(["train", "-m", "experiment=grand-table1", "dataset=cora", *places]) == 0
    outputs.out = outputs.root / "reports" / "grand-table1"
    rows = [(row["Source"], row["Nodes"], row["Edges"]) for row in outputs.table("statistics")]
    assert rows == [("measured", "2,708", "5,278"), ("paper", "2,708", "5,429")]
    assert not (outputs.root / "runs").exists()
