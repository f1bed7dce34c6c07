"""The waits that a user meets first."""

import tempfile
from pathlib import Path

from sklearn.datasets import load_digits

from common import hardware, measure, new_workspace, show, spread

PREDICT = "beliefbox predict artifacts/digits/dbn-ffn/seed-0.safetensors rows.csv -o out.csv"
QUICK = {"dvc repro": "with nothing to do", "beliefbox --help": "", PREDICT: "on 100 rows"}

if __name__ == "__main__":
    print(hardware())
    with tempfile.TemporaryDirectory() as base:
        folder = new_workspace(Path(base)).root
        load_digits(as_frame=True).frame[:100].to_csv(folder / "rows.csv")
        seconds, gigabytes = measure(folder, "dvc repro")
        rows = [["`dvc repro` of `digits`", f"{seconds:.0f}, with a peak of {gigabytes:.1f} GB"]]
        for command, note in QUICK.items():
            times = [measure(folder, command, memory=False)[0] for _ in range(3)]
            rows.append([f"`{' '.join(command.split()[:2])}` {note}", spread(times)])
    show(["Command", "Seconds"], rows)
