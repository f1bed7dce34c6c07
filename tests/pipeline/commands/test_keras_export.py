"""`beliefbox export --format keras`."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

from beliefbox import load_model, save_model
from beliefbox.core.decision import Decision
from beliefbox.trained.novelty import UsualClass
from studies import FIXTURES, cli, run

STORED = FIXTURES.parent / "version-3"
PROGRAM = """
import sys
sys.modules.update(beliefbox=None, beliefbox_pipeline=None)
import keras, numpy as np
for name in sys.argv[1:]:
    model, inputs = keras.saving.load_model(f"{name}.keras"), np.load(f"{name}.npy")
    np.save(f"{name}.out.npy", model(inputs))
model.compile(keras.optimizers.SGD(0.01), "sparse_categorical_crossentropy")
losses = [model.train_on_batch(inputs, np.zeros(len(inputs))) for _ in range(3)]
assert losses[-1] < losses[0], losses
"""


def test_it_agrees_with_the_model_and_trains_further_without_beliefbox(tmp_path):
    rows, plain = pd.read_csv(FIXTURES / "rows.csv"), load_model(STORED / "model.safetensors")

    def inputs_of(model):
        return model.preprocessing.transform(model.schema.read_frame(rows))

    usual = UsualClass.fit(inputs_of(plain)[:40], 1, 3, 0.8)
    rule = Decision(sharpness=1.3, offsets=[0.2, -0.1, 0.0], hinges=[(-1.1, 0.4), (-2.3, -0.2)])
    models = {
        "stack": load_model(STORED / "transformer.safetensors"),
        "oldest": load_model(FIXTURES / "model.safetensors"),
        "usual": replace(plain, evidence=usual.tensors),
        "calibrated": replace(plain, decision=rule, others=(plain.parameters,)),
        "fitted": load_model(STORED / "classifier.safetensors"),
    }
    for name, model in models.items():
        save_model(model, tmp_path / name)
        cli(tmp_path, "export", name, "--format", "keras", "-o", f"{name}.keras")
        np.save(tmp_path / f"{name}.npy", inputs_of(model))
    run(tmp_path, sys.executable, "-c", PROGRAM, *models)
    for name, model in models.items():
        expected = model.predict_proba(rows) if model.has_head else model.features(rows)
        assert np.abs(np.load(tmp_path / f"{name}.out.npy") - expected).max() < 1e-5, name


def test_what_keras_could_not_use_is_refused(tmp_path):
    for model, output, message in (
        ("regressor", "out.keras", "predicts a number"),
        ("classifier", "out.h5", "ends in .keras"),
    ):
        words = ["export", STORED / f"{model}.safetensors", "--format", "keras", "-o", output]
        assert message in " ".join(cli(tmp_path, *words, fails=True).split())
    assert not list(tmp_path.iterdir())
