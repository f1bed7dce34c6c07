"""The waits that a user meets. Usage: waits.py [NAME…]

mnist-quick and compare need a download or a mirror.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from sklearn.datasets import load_digits, load_wine

from common import hardware, measure, new_workspace, show, spread
from tables import table_path

PREDICT = "beliefbox predict models/digits.safetensors rows.csv -o out.csv"
QUICK = {"dvc repro": "with nothing to do", "beliefbox --help": "", PREDICT: "on 100 rows"}
FIT = """
import statistics, time
from sklearn.datasets import load_wine
from beliefbox import DBNClassifier
(X, y), times = load_wine(return_X_y=True), []
for count in range(4):
    began = time.perf_counter()
    DBNClassifier(random_state=count).fit(X, y)
    times.append(time.perf_counter() - began)
print(statistics.median(times[1:]))
"""
COMPARE = """
import sys, time
import beliefbox, pandas as pd
from beliefbox.methods import METHODS
table = pd.read_csv(sys.argv[1], sep="\\t")
beliefbox.compare(table.drop(columns="target"), table["target"], list(METHODS))
print(time.process_time())
"""
#: Each prints its seconds, which for a comparison are the CPU's, imports included.
PROGRAMS = {"fit": FIT, "compare": COMPARE}


def study(name: str, folder: Path) -> float:
    new_workspace(folder)
    if name == "wine":
        load_wine(as_frame=True).frame.to_csv(folder / "wine.csv", index=False)
        measure(folder, "beliefbox add wine.csv --label target")
    measure(folder, f"beliefbox select {name}")
    return measure(folder, "dvc repro")[0]


def program(name: str) -> float:
    table = [str(table_path("pmlb-judging", "heart_c.tsv.gz"))] if name == "compare" else []
    return float(subprocess.check_output([sys.executable, "-c", PROGRAMS[name], *table]))


def main(names: list[str]) -> None:
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch:
        rows = [
            [name, f"{program(name) if name in PROGRAMS else study(name, Path(scratch, name)):.2f}"]
            for name in names
        ]
        if "digits" in names:
            folder = Path(scratch, "digits")
            pixels = load_digits(as_frame=True).frame[:100]
            pixels.to_csv(folder / "rows.csv")
            for command, note in QUICK.items():
                times = [measure(folder, command)[0] for _ in range(3)]
                rows.append([f"`{' '.join(command.split()[:2])}` {note}", spread(times)])
        show(["Wait", "Seconds"], rows)


if __name__ == "__main__":
    main(sys.argv[1:] or [*PROGRAMS, "digits", "wine", "mnist-quick"])
