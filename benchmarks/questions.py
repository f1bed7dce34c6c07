"""How often `beliefbox add`, with no flags, stops to ask about the split.

Usage: questions.py [FILE LABEL]…

Without arguments it adds the 16 PMLB tuning tables, whose rows are taken to be independent.
"""

import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from typer.testing import CliRunner

from beliefbox_pipeline.cli import app
from suites import SOURCES, table_path


def main(words: list[str]) -> None:
    names = (file.partition(".")[0] for file in SOURCES["pmlb-tuning"]["files"])
    given = zip(words[::2], words[1::2], strict=True)
    tables = [(Path(f), label) for f, label in given] or [(table_path(n), "target") for n in names]
    asked = 0
    for path, label in [(path.resolve(), label) for path, label in tables]:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            CliRunner().invoke(app, ["init", "."])
            began = time.process_time()
            added = CliRunner().invoke(app, ["add", str(path), "--label", label])
            seconds = time.process_time() - began
        asked += "--independent" in added.output
        print(f"{path.name}: {seconds:.1f} s.", added.output.strip() if added.exit_code else "")
    print(f"It asked about {asked} of {len(tables)} tables.")


if __name__ == "__main__":
    main(sys.argv[1:])
