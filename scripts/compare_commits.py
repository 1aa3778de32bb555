"""Train the same settings with two versions of the code, and compare their losses and scores.

    python -m scripts.compare_commits 8da40b2                    # against the working tree
    python -m scripts.compare_commits A B --settings FILE --all 'dataset=cora train.epochs=20'

A line of FILE holds one run's overrides. The exit status is 1 if a run is not identical.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).parents[1]
SETTINGS = Path(__file__).with_suffix(".txt")
# It runs in the other version, so it uses the documented names only.
TRAINER = """
import json, sys
from runner.compose import compose
from runner.run import run

for overrides in json.load(sys.stdin):
    folder = run(compose(overrides))
    result = folder.read_result()
    losses = [row.get("loss/objective", 0) for row in folder.rows("epochs")]
    scores = {key: result[key] for key in ("metrics", "last")}
    print(json.dumps({"losses": losses, "epoch": result["chosen"]["epoch"], "scores": scores}))
"""


def trained(commit: str | None, runs: list[list[str]]) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as scratch:
        code = REPOSITORY
        if commit:
            code = Path(scratch)
            files = subprocess.check_output(["git", "archive", commit], cwd=REPOSITORY)
            subprocess.run(["tar", "-x"], input=files, cwd=code, check=True)
        shared = ["tracker=none", f"output_root={scratch}/outputs"]
        printed = subprocess.check_output(
            [sys.executable, "-P", "-c", TRAINER],
            input=json.dumps([[*shared, *overrides] for overrides in runs]).encode(),
            env=os.environ | {"PYTHONPATH": str(code)},
        )
    return [json.loads(line) for line in printed.splitlines()]


def difference(one: dict[str, Any], other: dict[str, Any]) -> str | None:
    if one == other:
        return None
    gap = max((abs(a - b) for a, b in zip(one["losses"], other["losses"], strict=False)), default=0)
    tests = [run["scores"]["metrics"]["test"] for run in (one, other)]
    return (
        f"losses differ by up to {gap:.1e}; epoch {one['epoch']} and {other['epoch']}; "
        f"test accuracy {tests[0]['accuracy']:.4f} and {tests[1]['accuracy']:.4f}; "
        f"test NLL differs by {abs(tests[0]['nll'] - tests[1]['nll']):.1e}"
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("first", help="a commit")
    parser.add_argument("second", nargs="?", help="another; by default the working tree")
    parser.add_argument("--settings", type=Path, default=SETTINGS, metavar="FILE")
    parser.add_argument("--all", default="train.epochs=4", help="overrides for every run")
    args = parser.parse_args()
    lines = [line for line in args.settings.read_text().splitlines() if line[:1] not in ("", "#")]
    runs = [shlex.split(f"{args.all} {line}") for line in lines]
    found = list(map(difference, trained(args.first, runs), trained(args.second, runs)))
    for line, verdict in zip(lines, found, strict=True):
        print(f"{line}: {verdict or 'identical'}")
    return int(any(found))


if __name__ == "__main__":
    sys.exit(main())
