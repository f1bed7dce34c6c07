"""From Keras's four arrays to a classifier, its pictures and a sheet of drawn images."""

import io
import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from PIL import Image

from beliefbox import BeliefboxError, DBNClassifier, DBNGenerator, compare, load_model
from beliefbox_pipeline.export.onnx_model import onnx_model
from studies import cli, commit_all, run, set_value, stages_run

PICTURES = {"filters", "reconstructions", "samples", "drawn", "wrong-images", "delta-images"}


def bars(count, seed):
    """Black on white, 6 high and 8 wide: 3 is a level bar, and 10 an upright one."""
    random = np.random.default_rng(seed)
    images = random.integers(235, 256, (count, 6, 8), np.uint8)
    labels = random.choice([3, 10], count)
    for image, label in zip(images, labels, strict=True):
        lines = image if label == 3 else image.T
        lines[random.integers(len(lines))] = 0
    return images, labels


X, Y = bars(300, 0)
X_TEST, Y_TEST = bars(60, 1)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    mislabelled = np.r_[13 - Y_TEST[0], Y_TEST[1:]]
    np.savez(folder / "bars.npz", x_train=X, y_train=Y, x_test=X_TEST, y_test=mislabelled)
    cli(folder, "init", ".")
    assert "in grey at 8x6 pixels" in cli(folder, "add", "bars.npz", "--methods", "dbn-ffn,ffn-dbn")
    set_value(folder, "layers", [32], "bars")
    set_value(folder, "delta_path", {"deltas": [], "chains": 10, "steps": 100}, "bars")
    cli(folder, "select", "bars")
    run(folder, "dvc", "repro")
    return folder


def test_the_model_takes_images_in_any_form_and_gives_integers(study):
    path = study / "models/bars.safetensors"
    model, estimator = load_model(path), DBNClassifier.load(path)
    for images in (X_TEST, X_TEST / 255, X_TEST.reshape(60, -1), X_TEST[..., None], list(X_TEST)):
        assert model.predict(images).tolist() == estimator.predict(images).tolist() == list(Y_TEST)
    assert not model.unusual(X_TEST).any()


def test_one_image_that_overshoots_white_changes_no_prediction(study):
    images = X_TEST / 255
    images[0] *= 1.05
    assert load_model(study / "models/bars.safetensors").predict(images).tolist() == list(Y_TEST)


def test_negatives_are_marked_by_the_model_and_its_export_and_a_batch_is_refused(study, tmp_path):
    model = load_model(study / "models/bars.safetensors")
    mixed = np.concatenate([X_TEST[:3], 255 - X_TEST[:3]])
    assert model.unusual(mixed).tolist() == [False] * 3 + [True] * 3
    session = onnxruntime.InferenceSession(onnx_model(model).SerializeToString())
    inputs = {"numbers": mixed.reshape(6, -1).astype(float)}
    probabilities, unusual = session.run(["probabilities", "unusual"], inputs)
    assert unusual.tolist() == model.unusual(mixed).tolist()
    assert probabilities == pytest.approx(model.predict_proba(mixed), abs=1e-5)
    for wrong in (255 - X_TEST, model.preprocessing.images.table(X_TEST) / 255):
        with pytest.raises(BeliefboxError, match="darker or lighter"):
            model.predict(wrong)
    np.save(tmp_path / "holes.npy", np.full((2, 12, 16), np.nan))
    words = [study / "models/bars.safetensors", "holes.npy"]
    assert "NaN pixels" in cli(tmp_path, "predict", *words, "-o", "-", fails=True)
    assert "has no labels" in cli(tmp_path, "score", *words, fails=True)


def test_compare_scores_a_method_on_images_as_its_best_is_fitted(monkeypatch):
    networks = []
    monkeypatch.setattr(DBNClassifier, "fit", lambda own, *_: networks.append(own.networks) or own)
    monkeypatch.setattr(DBNClassifier, "predict", lambda _, images: Y[: len(images)])
    compare(X, Y, ["dbn-ffn"], cv=2)
    assert networks == [None, None, None]


def test_compare_gives_its_baselines_the_images_flat():
    table = compare(X, Y, ["logistic-regression", "random-forest"], cv=2).table
    assert table.equals(compare(X.reshape(300, -1), Y, list(table.index), cv=2).table)


@pytest.mark.filterwarnings("ignore::beliefbox.TrainingWarning")
def test_a_missing_pixel_in_training_leaves_a_model_that_draws(tmp_path):
    images = X.repeat(3, 1).repeat(3, 2).astype(float)
    images[0, 0, 0] = np.nan
    DBNClassifier((8,), pretrain_epochs=1, epochs=1, xla=False).fit(images, Y).save(tmp_path / "m")
    assert DBNGenerator.load(tmp_path / "m").sample(2).shape == (2, 18, 24)


def test_the_estimator_gives_the_same_model(study):
    estimator = DBNClassifier((32,), learning_rate=0.005, random_state=0).fit(X, Y)
    expected = load_model(study / "models/bars.safetensors").predict_proba(X_TEST)
    assert estimator.predict_proba(X_TEST) == pytest.approx(expected, abs=1e-4)


def test_predict_and_score_take_a_folder_or_an_array(study, tmp_path):
    for number, (image, label) in enumerate(zip(X_TEST, Y_TEST, strict=True)):
        (tmp_path / "new" / str(label)).mkdir(parents=True, exist_ok=True)
        larger = Image.fromarray(image.repeat(5, 0).repeat(5, 1)).convert("RGB")
        larger.save(tmp_path / "new" / str(label) / f"{number}.jpg")
    np.save(tmp_path / "new.npy", X_TEST / 255)
    model = study / "models/bars.safetensors"

    def predicted(file):
        cli(tmp_path, "predict", model, file, "--output", "out.csv")
        return pd.read_csv(tmp_path / "out.csv")

    of_folder = predicted("new")
    assert (of_folder["file"].str.split("/").str[0].astype(int) == of_folder["prediction"]).all()
    assert predicted("new.npy")["prediction"].tolist() == list(Y_TEST)
    assert predicted(f"new/{Y_TEST[0]}/0.jpg")["prediction"].tolist() == [Y_TEST[0]]
    assert "60 labelled rows\nerror 0.00%" in cli(tmp_path, "score", model, "new")
    assert "60 labelled rows\nerror 1.67%" in cli(tmp_path, "score", model, study / "bars.npz")


@pytest.mark.parametrize(("label", "along"), [(3, 2), (10, 1)])
def test_the_final_model_draws_the_class_in_black_on_white(study, tmp_path, label, along):
    model = study / "models/bars.safetensors"
    drawn = DBNGenerator.load(model).sample(100, label, random_state=0)
    DBNGenerator.load(model).save(tmp_path / "again")
    assert (DBNGenerator.load(tmp_path / "again").sample(100, label, 0) == drawn).all()
    assert load_model(tmp_path / "again").has_head  # which redraws a doubtful image
    assert np.median(drawn) > 0.9
    assert (drawn.max(axis=along).min(axis=1) < 0.5).mean() > 0.8
    cli(tmp_path, "sample", model, "--given", f"label={label}", "--output", "sheet.png")
    sheet = np.asarray(Image.open(tmp_path / "sheet.png")) / 255
    assert sheet[1:7, 1:9] == pytest.approx(drawn[0], abs=0.002)


def test_the_report_and_mlflow_show_the_pictures(study):
    assert {path.stem for path in (study / "report/bars").glob("*.svg")} >= PICTURES
    uploaded = list((study / "mlartifacts").rglob("pictures/*.png"))
    assert sorted(path.stem for path in uploaded) == sorted(PICTURES)
    assert all(Image.open(io.BytesIO(path.read_bytes())).width > 500 for path in uploaded)
    details = study / "results/bars/details"
    assert np.load(details / "wrong-images.npy")[0] == pytest.approx(
        X_TEST[:1].reshape(1, -1) / 255
    )
    shown, of_the_stack, *_ = np.load(details / "reconstructions.npy")
    assert np.abs(shown - of_the_stack).mean() < 0.05
    path = json.loads((study / "results/bars/metrics.json").read_text())["delta_path"]
    assert len(np.load(details / "delta-images.npy")) == len(path["points"]) == 3


def test_a_new_image_in_a_folder_is_seen_and_no_output_replaces_one(study, tmp_path):
    cli(tmp_path, "init", ".")
    for number, (image, label) in enumerate(zip(X_TEST, Y_TEST, strict=True)):
        (tmp_path / "bars" / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "bars" / str(label) / f"{number}.png")
    cli(tmp_path, "add", "bars/")
    commit_all(tmp_path)
    assert "about 12 test rows" in run(tmp_path, "dvc", "repro", "stratify@bars")
    assert stages_run(run(tmp_path, "dvc", "repro", "stratify@bars")) == ["prepare"]
    Image.fromarray(X[0]).save(tmp_path / "bars/3/new.png")
    assert "stratify@bars" in stages_run(run(tmp_path, "dvc", "repro", "stratify@bars"))
    words = ["sample", study / "models/bars.safetensors", "--output", "bars/3/new.png"]
    assert "is an input of the workspace" in " ".join(cli(tmp_path, *words, fails=True).split())
