"""The default recipe beside the paper's on pixels. It needs the MNIST download, or a mirror."""

import tempfile
from pathlib import Path

from beliefbox import DBNClassifier
from beliefbox_pipeline.datasets import mnist
from common import measure, new_workspace, show

RECIPES = {"The default": {"calibrate": False}, "The paper's": {"optimiser": "sgd"}}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as base:
        workspace = new_workspace(Path(base))
        measure(workspace.root, "beliefbox download mnist")
        rows = mnist.read(workspace.raw("mnist"), "mnist").rows
    X, y, found = rows.table.to_numpy(), rows.labels.codes, []
    for name, arguments in RECIPES.items():
        fitted = DBNClassifier(random_state=0, **arguments).fit(X[:8000], y[:8000])
        found.append([name, f"{1 - fitted.score(X[50_000:], y[50_000:]):.1%}"])
    show(["Recipe", "Error on the training file's last 10,000 rows"], found)
