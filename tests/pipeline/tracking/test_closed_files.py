"""Windows cannot rename an open file, where Linux would never tell."""

import os
from pathlib import Path

import psutil

from beliefbox_pipeline.tracking.store import open_client
from studies import FIXTURES, cli, small_experiment, stratified


def test_every_file_is_closed_before_it_is_renamed(tmp_path, monkeypatch):
    replace, renamed, still_open = os.replace, set(), []

    def checked(source, target):
        ends = [Path(each).resolve() for each in (source, target)]
        held = [Path(each.path) for each in psutil.Process().open_files()]
        still_open.extend(path for path in held if any(map(path.is_relative_to, ends)))
        renamed.add(Path(target).suffix)
        replace(source, target)

    monkeypatch.setattr(os, "replace", checked)
    folder = stratified(tmp_path / "study", small_experiment())
    open_client(folder)
    model = FIXTURES / "model.safetensors"
    cli(folder, "predict", model, FIXTURES / "rows.csv", "--output", "out.csv")
    cli(folder, "export", model, "--format", "onnx", "--output", "model.onnx")
    cli(folder, "export", model, "--format", "mlflow", "--output", "model.mlflow")
    assert renamed >= {".yaml", ".npy", ".parquet", ".db", ".csv", ".onnx", ".mlflow"}
    assert still_open == []
