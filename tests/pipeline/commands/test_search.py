import pytest

from beliefbox_pipeline.commands.search import Journal, next_round
from beliefbox_pipeline.workspace.params import Range, SweepSettings


@pytest.mark.parametrize(
    ("key", "kind"),
    [
        ("max_norm", float),
        ("delta", float),
        ("pretrain.gaussian_rate_factor", float),
        ("patience", int),
        ("pretrain.epochs", int),
    ],
)
def test_a_range_is_drawn_as_its_setting_is_typed(key, kind):
    ranges = {key: Range(low=1, high=4)}
    trials = next_round(0, Journal(key=""), SweepSettings(), ranges, "ffn-dbn", epochs=1)
    assert {type(trial.values[key]) for trial in trials} == {kind}
