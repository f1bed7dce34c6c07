"""How often `beliefbox add`, with no flags, stops to ask about the split.

It adds the 28 tables of the two tuning suites, whose rows are taken to be independent.
"""

import tempfile
import time
from contextlib import chdir

from typer.testing import CliRunner

from beliefbox_pipeline.cli import app
from tables import roles_of, table_path, tables_of


def main() -> None:
    tables, asked = tables_of("mixed-tuning", "pmlb-tuning"), 0
    for table in tables:
        path, (label, drop) = table_path(*table).resolve(), roles_of(*table)
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            CliRunner().invoke(app, ["init", "."])
            began = time.process_time()
            dropped = [word for name in drop for word in ("--drop", name)]
            added = CliRunner().invoke(app, ["add", str(path), "--label", label, *dropped])
            seconds = time.process_time() - began
        asked += "--independent" in added.output
        print(f"{path.name}: {seconds:.1f} s.", added.output.strip() if added.exit_code else "")
    print(f"It asked about {asked} of {len(tables)} tables.")


if __name__ == "__main__":
    main()
