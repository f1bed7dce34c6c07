"""The waits that a user meets, beside the first release's. Usage: waits.py [NAME…]

It needs this repository's history, and for mnist-quick and compare a download or a mirror.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from sklearn.datasets import load_digits, load_wine

from beliefbox_pipeline.study.params_file import read_yaml, yaml_text
from common import hardware, measure, show, spread
from suites import table_path

RELEASE = "0bc0c50"
PREDICT = "beliefbox predict artifacts/digits/dbn-ffn/seed-0.safetensors rows.csv -o out.csv"
QUICK = {"dvc repro": "with nothing to do", "beliefbox --help": "", PREDICT: "on 100 rows"}
FITS = """
import statistics, time
from sklearn.datasets import load_wine
from beliefbox import DBNClassifier
(X, y), times = load_wine(return_X_y=True), []
for count in range(4):
    began = time.perf_counter()
    DBNClassifier(random_state=count, {arguments}).fit(X[{first}:], y[{first}:])
    times.append(time.perf_counter() - began)
print(statistics.median(times[1:]))
"""
COMPARE = """
import sys, time, warnings
import beliefbox, pandas as pd
from beliefbox.methods import METHODS
from sklearn.model_selection import cross_validate
warnings.simplefilter("ignore")
table = pd.read_csv(sys.argv[1], sep="\\t")
X, y = table.drop(columns="target"), table["target"]
def ours(method):
    return beliefbox.DBNClassifier(method=method, random_state=0, {arguments})
if hasattr(beliefbox, "compare"):
    beliefbox.compare(X, y, {entries})
else:
    for method in METHODS:
        cross_validate(ours(method), X, y, cv=5)
print(time.process_time())
"""
# That rate is the release's default, and gives its recipe in both versions.
SAME = "learning_rate=0.5"
#: Each prints its seconds, which for a comparison are the CPU's, imports included.
PROGRAMS = {
    "fit": FITS.format(arguments="", first=0),
    "fit-same-recipe": FITS.format(arguments=SAME, first=0),
    "fit-fewer-rows": FITS.format(arguments=SAME, first="7 * count"),
    "compare": COMPARE.format(arguments="", entries="list(METHODS)"),
    "compare-same-recipe": COMPARE.format(arguments=SAME, entries="{m: ours(m) for m in METHODS}"),
}


def release_environment(folder: Path) -> dict[str, str]:
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=Path(__file__).parents[1])
    folder.mkdir()
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", "src", "pipeline"], cwd=folder)
    # The release did not install the C parser of YAML.
    (folder / "src" / "_ruamel_yaml.py").write_text("raise ImportError")
    return {"PYTHONPATH": os.pathsep.join(str(folder / each) for each in ("src", "pipeline"))}


def study(name: str, folder: Path, own: dict[str, str], release: dict[str, str]) -> float:
    """Both versions run the release's settings."""
    folder.mkdir()
    measure(folder, "beliefbox init .", environment=release)
    if name == "wine":
        load_wine(as_frame=True).frame.to_csv(folder / "wine.csv", index=False)
        measure(folder, "beliefbox add wine.csv --label target", environment=release)
    document = read_yaml(folder / "params.yaml", keep_comments=True)
    document["experiments"][name]["threads"] = 1
    (folder / "params.yaml").write_text(yaml_text(document))
    measure(folder, f"beliefbox select {name}", environment=own)
    return measure(folder, "dvc repro", environment=own)[0]


def program(name: str, environment: dict[str, str]) -> float:
    command = [sys.executable, "-c", PROGRAMS[name]]
    command += [str(table_path("heart_c"))] if "compare" in name else []
    return float(subprocess.check_output(command, env=os.environ | environment))


def main(names: list[str]) -> None:
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch:
        base = Path(scratch)
        release = release_environment(base / "release")
        for name in names:
            before, now = (
                program(name, own)
                if name in PROGRAMS
                else study(name, base / f"{name}-{side}", own, release)
                for side, own in (("before", release), ("now", {}))
            )
            row = [name, f"{before:.2f}", f"{now:.2f}", f"{before / now:.2f}"]
            show(["", "The release, s", "Now, s", "Speed-up"], [row])
        if "digits" in names:
            folder, rows = base / "digits-now", []
            load_digits(as_frame=True).frame[:100].to_csv(folder / "rows.csv")
            for command, note in QUICK.items():
                times = [measure(folder, command)[0] for _ in range(3)]
                rows.append([f"`{' '.join(command.split()[:2])}` {note}", spread(times)])
            show(["Command", "Seconds"], rows)


if __name__ == "__main__":
    main(sys.argv[1:] or [*PROGRAMS, "digits", "wine", "mnist-quick"])
