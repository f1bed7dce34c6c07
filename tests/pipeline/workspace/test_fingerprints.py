"""What a stage's fingerprint covers."""

import shutil

import pytest

from beliefbox_pipeline.workspace import fingerprints
from beliefbox_pipeline.workspace.params_file import read_params
from studies import REPOSITORY

PLAIN = b"def double(x):\n    return x * 2\n"
TRAINING = {"pretrain", "finetune", "box", "joint"}
OTHERS = {"download", "stratify", "evaluate", "handover", "report"}


def test_comments_docstrings_and_layout_mean_nothing():
    dressed = b'"""Sums."""\n\n\ndef double(x):  # twice\n    """2x."""\n    return (\n x*2\n)\n'
    assert fingerprints._meaning(dressed) == fingerprints._meaning(PLAIN)


@pytest.mark.parametrize("other", [b"2.0", b"3", b'"2"', b"True", b"None", b"(2,)"])
def test_every_value_counts(other):
    assert fingerprints._meaning(PLAIN.replace(b"2", other)) != fingerprints._meaning(PLAIN)


@pytest.fixture
def upgrade(tmp_path):
    """The module as it is in a copy of both packages, which a test may edit."""
    packages = {"_LIBRARY": "src/beliefbox", "_PIPELINE": "pipeline/beliefbox_pipeline"}
    source = (REPOSITORY / packages["_PIPELINE"] / "workspace/fingerprints.py").read_text()
    for path in packages.values():
        name = path.split("/")[1]
        shutil.copytree(REPOSITORY / path, tmp_path / name)
        source = source.replace(f"Path({name}.__path__[0])", f"Path({str(tmp_path / name)!r})")

    def current():
        module = {}
        exec(source, module)
        module["_meaning"] = fingerprints._meaning  # which remembers the files that are unchanged
        return module["fingerprints"](REPOSITORY, read_params(REPOSITORY / "params.yaml"))

    return current


def test_an_edit_reruns_the_stages_that_could_run_it(upgrade, tmp_path):
    def changed_by(file, text="CHANGED = True\n"):
        before = upgrade()
        with (tmp_path / file).open("a") as stream:
            stream.write(text)
        return {stem.partition(".")[0] for stem, now in upgrade().items() if now != before[stem]}

    for folder in ("core", "graph", "inputs", "objectives", "study", "trained", "training"):
        assert changed_by(f"beliefbox/{folder}/new.py") == TRAINING | OTHERS, folder
    assert changed_by("beliefbox_pipeline/jobs/runner.py") == TRAINING | OTHERS
    assert changed_by("beliefbox/methods.py", "# a comment\n") == set()
    assert changed_by("beliefbox/__init__.py") == set()
    assert changed_by("beliefbox_pipeline/tracking/sync.py") == set()
    assert changed_by("beliefbox_pipeline/report/new.jinja") == {"report"}
    assert changed_by("beliefbox_pipeline/stages/report.py") == {"report"}
    assert changed_by("beliefbox/statistics/new.py") == OTHERS
    assert changed_by("beliefbox_pipeline/evaluation/new.py") == OTHERS
