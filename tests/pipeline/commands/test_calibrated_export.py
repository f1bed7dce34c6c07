"""The ONNX graph applies the whole calibration."""

import numpy as np
import onnxruntime

from beliefbox import DBNClassifier
from beliefbox_pipeline.export.onnx_model import onnx_model


def test_onnx_agrees_on_every_piece_of_the_calibration():
    X = np.random.default_rng(0).normal(size=(600, 2))
    y = np.digitize(X.sum(axis=1), [0, 2])
    fitted = DBNClassifier(class_weight="balanced", random_state=0).fit(X[:300], y[:300])
    assert all(abs(change) > 0.01 for _, change in fitted.model_.decision.hinges)
    session = onnxruntime.InferenceSession(onnx_model(fitted.model_).SerializeToString())
    (found,) = session.run(["probabilities"], {"numbers": X})
    np.testing.assert_allclose(found, fitted.predict_proba(X), atol=1e-5)
    np.testing.assert_allclose(np.log(found), np.log(fitted.predict_proba(X)), atol=1e-3)
