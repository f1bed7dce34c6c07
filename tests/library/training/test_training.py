"""The training loop's promises, for every method."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn.datasets import load_digits

import oracle
from beliefbox.core.data import Data
from beliefbox.core.errors import DivergedError
from beliefbox.core.settings import MethodSettings, PretrainSettings
from beliefbox.core.units import GAUSSIAN, RECTIFIED, StackUnits
from beliefbox.estimators.runner import epoch_bar, run_phases
from beliefbox.graph import box, devices
from beliefbox.graph.devices import on_device
from beliefbox.inputs.splitting import labelled_rows
from beliefbox.methods import METHODS, PRETRAINED
from beliefbox.training import advance as advance_module
from beliefbox.training import compiling, descent
from beliefbox.training.advance import advance, steps_of
from beliefbox.training.phases import Setup, phases_of, scheduled
from beliefbox.training.starts import initial_state

X, Y = load_digits(return_X_y=True)
X, Y = np.float32(X / 16), np.int32(Y)
DATA = Data(X[:403], Y[:403], X[403:700], Y[403:700])
SETUP = Setup(layers=(24, 12), classes=10, units=StackUnits(), seed=0, xla=False)
BOXED = [name for name, method in METHODS.items() if method.boxed]


def run(method, epochs=3, data=DATA, setup=SETUP, stored=None, cuts=None, **settings):
    kind = PretrainSettings if method == PRETRAINED else MethodSettings
    phase = phases_of(setup, method, kind(**{"epochs": epochs, "batch_size": 20, **settings}))[0]
    state, history = initial_state(phase, data, stored or {}), []
    start = state.parameters
    for count in cuts or [epochs]:
        state, rows = advance(phase, state, data, count)
        history += rows
    assert phase.finished(state)
    return start, state, history


def same_bytes(first, second):
    return first.keys() == second.keys() and all(
        first[name].tobytes() == second[name].tobytes() for name in first
    )


@pytest.mark.parametrize("method", [PRETRAINED, *METHODS])
def test_every_method_learns_and_is_the_same_however_it_is_cut(method):
    settings = {"momentum": 0.5, "schedule": "cosine", "persistent": True}
    settings |= {"learning_rate": 0.3} if method == PRETRAINED else {"dropout": 0.1, "delta": 0.3}
    _, whole, history = run(method, 4, **settings)
    _, cut, cut_history = run(method, 4, cuts=[0, 1, 2, 9], **settings)
    for part in ("parameters", "moments", "chains", "best"):
        assert same_bytes(getattr(whole, part), getattr(cut, part))
    assert history == cut_history
    watched = "reconstruction_error" if method == PRETRAINED else "validation_log_loss"
    assert history[-1][watched] < history[0][watched]
    other = run(method, 4, setup=replace(SETUP, seed=1), **settings)[1]
    assert not same_bytes(whole.parameters, other.parameters)


@pytest.mark.parametrize("xla", [False, True])
def test_epochs_equal_hand_written_sgd_with_the_short_batch(xla):
    weights = np.float32(np.random.default_rng(0).uniform(0.5, 1.5, 43))
    data = replace(DATA, inputs=X[:43], labels=Y[:43], row_weights=weights)
    setup, more = replace(SETUP, layers=(7,), xla=xla), {"momentum": 0.8, "weight_decay": 0.01}
    start, state, _ = run("ffn", 2, data, setup, schedule="inverse", **more)

    names = ["rbm.0.weights", "rbm.0.hidden_bias", "head.weights", "head.bias"]
    values = [start[name].astype(float) for name in names]
    velocity = [0 * each for each in values]
    for epoch in (1, 2):
        order = np.random.default_rng([0, 0, epoch]).permutation(43)
        for rows in (order[:20], order[20:40], order[40:]):
            w, c, v, a = values
            hidden = expit(X[rows] @ w + c)
            out = (softmax(hidden @ v + a, axis=1) - np.eye(10)[Y[rows]]) * weights[rows, None] / 20
            back = out @ v.T * hidden * (1 - hidden)
            slopes = [
                X[rows].T @ back + 0.01 * w,
                back.sum(0),
                hidden.T @ out + 0.01 * v,
                out.sum(0),
            ]
            velocity = [0.8 * old + new for old, new in zip(velocity, slopes, strict=True)]
            values = [old - 0.5 / epoch * new for old, new in zip(values, velocity, strict=True)]
    for name, value in zip(names, values, strict=True):
        np.testing.assert_allclose(state.parameters[name], value, atol=1e-5)


@pytest.mark.parametrize("persistent", [False, True])
def test_pretraining_raises_the_exact_likelihood(persistent):
    rows = np.float32(oracle.noisy_patterns(0, rows=400, units=8))
    data, setup = Data(rows, Y[:0], rows[:0], Y[:0]), replace(SETUP, layers=(4,))
    # At a constant rate, persistent chains make the likelihood swing from epoch to epoch.
    own = {"learning_rate": 0.2, "schedule": "linear", "persistent": persistent}
    start, state, _ = run(PRETRAINED, 60, data, setup, **own)
    before, after = (
        oracle.nll(*map(np.float64, p.values()), rows) for p in (start, state.parameters)
    )
    # Two prototypes with a tenth of the bits flipped have this entropy.
    floor = np.log(2) - 8 * (0.1 * np.log(0.1) + 0.9 * np.log(0.9))
    assert before > 5.4
    assert after < floor + 0.35


def test_gaussian_pretraining_raises_the_exact_likelihood():
    random = np.random.default_rng(0)
    rows = np.float32(random.choice([-1.5, 1.5], (600, 1)) + random.normal(size=(600, 4)))
    data, setup = (
        Data(rows, Y[:0], rows[:0], Y[:0]),
        replace(SETUP, layers=(3,), units=StackUnits(GAUSSIAN)),
    )
    start, state, _ = run(PRETRAINED, 100, data, setup, learning_rate=0.3, gibbs_steps=5)
    before, after = (oracle.gaussian_nll(*p.values(), rows) for p in (start, state.parameters))
    entropy = np.log(2) + 2 * np.log(2 * np.pi * np.e)  # of two unit normals, far apart
    assert before > entropy + 3
    assert after < entropy + 0.3


def test_a_frozen_pretrained_stack_beats_a_frozen_random_one():
    data, setup = Data(X[:1000], Y[:1000], X[1000:], Y[1000:]), replace(SETUP, layers=(32, 32))
    phases = phases_of(setup, PRETRAINED, PretrainSettings(epochs=40, batch_size=10))
    stacks = run_phases(phases, data, {}, epoch_bar([], False))[0], {}
    pretrained, random = (run("ffn-dbn", 20, data, setup, each, delta=0)[1] for each in stacks)
    assert pretrained.best_rank[0] < 0.8 * random.best_rank[0]


@pytest.mark.parametrize("method", BOXED)
def test_the_box_holds_and_binds(method):
    start, state, history = run(method, delta=0.003, momentum=0.9)
    moved = {k: np.abs(state.parameters[k].astype(float) - start[k]).max() for k in start}
    assert 0.00299 < max(moved[name] for name in start if name.startswith("rbm.")) <= 0.003
    assert moved["head.weights"] > 0.1
    assert history[0]["share_at_wall"] == 0 < history[-1]["share_at_wall"] < 1


@pytest.mark.parametrize("method", ["ffn-dbn", "el-dbn"])
def test_delta_zero_freezes_the_dbn_and_not_the_head(method):
    start, state, _ = run(method, delta=0)
    changed = {name for name in start if (start[name] != state.parameters[name]).any()}
    assert changed == {"head.weights", "head.bias"}


@pytest.mark.parametrize("delta", [np.inf, 1e6])
def test_an_endless_box_is_the_unboxed_run(delta):
    assert same_bytes(run("ffn-dbnopt", delta=delta)[1].best, run("dbn-ffn-longer")[1].best)


@given(st.floats(-1e6, 1e6, width=32), st.floats(0, 1e39))
def test_rounding_never_puts_a_wall_past_delta(centre, delta):
    lower, upper = box.walls({"w": np.float32([centre])}, delta)["w"]
    assert 0 <= float(upper[0]) - centre <= delta
    assert 0 <= centre - float(lower[0]) <= delta


def test_the_best_checkpoint_is_kept_and_patience_stops_the_run():
    _, state, history = run("ffn", 300, learning_rate=2.0, patience=3)
    best = min(history, key=lambda row: (row["validation_error"], row["validation_log_loss"]))
    assert state.best_epoch == best["epoch"] == state.epoch - 3
    assert same_bytes(state.best, run("ffn", state.best_epoch, learning_rate=2.0)[1].parameters)


def test_no_rate_delta_seed_or_row_count_retraces():
    run("ffn-dbn", 1, momentum=0.1)
    traced = descent.compiled.cache_info().misses
    fewer, setup = replace(DATA, inputs=X[:99], labels=Y[:99]), replace(SETUP, seed=5)
    run("ffn-dbn", 3, fewer, setup, momentum=0.5, learning_rate=0.1, delta=0.4, schedule="linear")
    assert descent.compiled.cache_info().misses == traced


@pytest.mark.parametrize("method", [PRETRAINED, "el-dbn", "bl"])
def test_xla_draws_the_same_random_numbers(method):
    few = replace(DATA, inputs=X[:60], labels=Y[:60])
    plain, fused = (run(method, 1, few, replace(SETUP, xla=xla))[1] for xla in (False, True))
    for name, value in plain.parameters.items():
        np.testing.assert_allclose(fused.parameters[name], value, atol=1e-4)


@pytest.mark.parametrize(
    ("method", "reads_them"), [(PRETRAINED, True), ("dbn-loss", True), ("bl", True), ("ffn", False)]
)
def test_unlabelled_rows_feed_the_generative_terms_alone(method, reads_them):
    start = run(method, 0)[0]
    results = [
        run(method, 1, replace(DATA, inputs=np.vstack([X[:403], extra])), stored=start)[1]
        for extra in (X[800:1000], X[1000:1200])
    ]
    assert same_bytes(results[0].parameters, results[1].parameters) != reads_them


def test_rho_and_mu_follow_their_schedules():
    assert [row["rho"] for row in run("dbn-loss", rho=0.06)[2][1:]] == [0.06, 0.03, 0.02]
    history = run("bl", 2, mu=0.001, mu_schedule="linear")[2]
    assert [row["mu"] for row in history[1:]] == [0.001, 0.0005]
    assert [scheduled(2, "rising", epoch, 4) for epoch in range(4)] == [0.5, 1, 1.5, 2]
    assert [scheduled(2, "cosine", epoch, 6) for epoch in (0, 2, 3)] == pytest.approx([2, 1.5, 1])


def test_divergence_stops_within_an_epoch_and_names_the_setting():
    with pytest.raises(DivergedError, match=r"layer 1, seed 0, diverged in epoch 1.*learning_rate"):
        run(PRETRAINED, 50, setup=replace(SETUP, units=StackUnits(GAUSSIAN)), learning_rate=1e6)
    with pytest.raises(DivergedError, match=r"bl, seed 0, diverged in epoch 1.*mu \(now 1e\+38\)"):
        run("bl", 50, mu=1e38)


def test_max_norm_shortens_only_the_units_that_pass_it():
    one_step = {"epochs": 1, "batch_size": 403}
    free = run("ffn", **one_step)[1].parameters
    lengths = np.linalg.norm(free["rbm.0.weights"], axis=0)
    limit = float(np.median(lengths))
    held = run("ffn", max_norm=limit, **one_step)[1].parameters
    expected = free["rbm.0.weights"] * np.minimum(1, limit / lengths)
    np.testing.assert_allclose(held["rbm.0.weights"], expected, rtol=1e-5)
    assert (held["head.weights"] == free["head.weights"]).all()


def test_a_dropped_input_moves_no_weight_and_the_others_make_up_for_it():
    row = replace(DATA, inputs=np.ones((1, 64), np.float32), labels=Y[:1])
    start, state, _ = run("ffn", 1, row, input_dropout=0.75)
    kept = (state.parameters["rbm.0.weights"] != start["rbm.0.weights"]).any(axis=1)
    assert 8 <= kept.sum() <= 24
    by_hand = run("ffn", 1, replace(row, inputs=np.float32(4 * kept[None])), stored=start)[1]
    for name, value in by_hand.parameters.items():
        np.testing.assert_allclose(state.parameters[name], value, atol=1e-6)


def test_a_refit_keeps_its_last_epoch():
    misleading = replace(DATA, validation_labels=(DATA.validation_labels + 1) % 10)
    assert run("ffn", 12, misleading)[1].best_epoch < 12
    assert run("ffn", 12, misleading, replace(SETUP, refit=True))[1].best_epoch == 12


@given(st.integers(2, 800), st.integers(0, 9))
def test_a_budget_pays_for_validation_and_covers_the_classes(budget, seed):
    training, validation = labelled_rows(DATA, budget, seed)
    assert len(set(training)) + len(set(validation)) == min(budget, 700)
    assert len(validation) > 0 and len(set(DATA.labels[training])) == min(len(training), 10)
    assert set(training) <= set(labelled_rows(DATA, budget + 50, seed)[0])
    assert len(labelled_rows(DATA, budget, seed, refit=True)[0]) == min(budget, 403)
    if 10 < budget < 300:
        assert set(training) != set(labelled_rows(DATA, budget, seed + 1)[0])


@pytest.mark.parametrize(("method", "reads_inputs"), [("ffn", False), ("dbn-loss", True)])
def test_nothing_is_learnt_from_a_label_outside_the_budget(method, reads_inputs, monkeypatch):
    training, validation = labelled_rows(DATA, 50, seed=0)
    settings = {"stored": run(method, 0)[0], "label_budget": 50, "updates_per_epoch": 7}
    changed = replace(DATA, inputs=1 - DATA.inputs, validation_inputs=1 - DATA.validation_inputs)
    changed = replace(changed, labels=9 - DATA.labels, validation_labels=9 - DATA.validation_labels)
    changed.labels[training] = DATA.labels[training]
    changed.validation_labels[validation] = DATA.validation_labels[validation]
    # The budget is drawn by class, so it is held as it was.
    monkeypatch.setattr(
        "beliefbox.training.phases.labelled_rows", lambda *_: (training, validation)
    )
    changed.inputs[training] = DATA.inputs[training]
    changed.validation_inputs[validation] = DATA.validation_inputs[validation]
    (_, first, history), (_, second, other) = (
        run(method, 2, d, **settings) for d in (DATA, changed)
    )
    assert same_bytes(first.parameters, second.parameters) != reads_inputs
    assert (history == other) != reads_inputs


def test_an_epoch_counted_in_updates_cycles_evenly_through_the_rows():
    (phase,) = phases_of(SETUP, "ffn", MethodSettings(batch_size=4, updates_per_epoch=8))
    rows = steps_of(phase, np.arange(10, 20), all_rows=100, epoch=1)["rows"]
    assert rows.shape == (8, 4)
    assert sorted(np.bincount(rows.ravel())[10:]) == [3] * 8 + [4] * 2


@pytest.mark.parametrize("xla", [False, True])
def test_a_mapped_file_trains_in_place_to_the_same_bytes_and_is_left_alone(
    tmp_path, monkeypatch, xla
):
    monkeypatch.setattr(devices, "_MOST_PADDED_CELLS", 0)  # as for a large table
    np.save(tmp_path / "inputs.npy", DATA.inputs)
    mapped = np.asarray(np.load(tmp_path / "inputs.npy", "c"))
    data, setup = replace(DATA, inputs=mapped), replace(SETUP, xla=xla)
    (phase,) = phases_of(setup, "dbn-loss", MethodSettings(epochs=2))
    start, copied = initial_state(phase, DATA, {}), replace(DATA, inputs=np.asfortranarray(mapped))
    first, second = (advance(phase, start, each, 2)[0] for each in (data, copied))
    assert same_bytes(first.parameters, second.parameters)
    assert np.array_equal(mapped, DATA.inputs)
    borrowed = on_device(mapped)
    mapped[0, 0] = 7
    assert borrowed[0, 0] == 7


def test_folds_that_differ_by_a_few_rows_are_compiled_once(monkeypatch):
    shapes, compiled = set(), descent.compiled

    def watched(*key):
        function, terms = compiled(*key)

        def call(*tensors):  # XLA compiles again for each new set of shapes
            shapes.add(tuple(tuple(each.shape) for each in tensors))
            return function(*tensors)

        return call, terms

    monkeypatch.setattr(descent, "compiled", watched)
    for rows in (141, 160, 161, 403):
        run("ffn", 1, replace(DATA, inputs=X[:rows], labels=Y[:rows]))
    assert len(shapes) == 1


def test_adam_equals_the_papers_algorithm():
    data = replace(DATA, inputs=X[:20], labels=Y[:20])
    setup = replace(SETUP, layers=(7,), units=StackUnits(GAUSSIAN, RECTIFIED))
    start, state, _ = run("ffn", 5, data, setup, optimiser="adam", learning_rate=0.01, keep="last")
    names = ["rbm.0.weights", "rbm.0.hidden_bias", "head.weights", "head.bias"]
    values = [start[name].astype(float) for name in names]
    means, squares = [0] * 4, [0] * 4
    for step in range(1, 6):
        w, c, v, a = values
        hidden = np.maximum(X[:20] @ w + c, 0)
        out = (softmax(hidden @ v + a, axis=1) - np.eye(10)[Y[:20]]) / 20
        back = out @ v.T * (hidden > 0)
        for k, slope in enumerate([X[:20].T @ back, back.sum(0), hidden.T @ out, out.sum(0)]):
            means[k], squares[k] = (
                0.9 * means[k] + 0.1 * slope,
                0.999 * squares[k] + 0.001 * slope**2,
            )
            root = np.sqrt(squares[k] / (1 - 0.999**step))
            values[k] = values[k] - 0.01 * means[k] / (1 - 0.9**step) / (root + 1e-8)
    for name, value in zip(names, values, strict=True):
        np.testing.assert_allclose(state.best[name], value, atol=1e-4)


@pytest.mark.parametrize("method", [PRETRAINED, "el-dbn", "dbn-loss", "bl"])
def test_spare_inputs_change_nothing_and_adam_is_the_same_however_it_is_cut(method, monkeypatch):
    data = replace(DATA, inputs=X[:100, :41], labels=Y[:100], validation_inputs=X[403:700, :41])
    setup = replace(SETUP, units=StackUnits(GAUSSIAN, RECTIFIED), learned_variance=True)
    own = {"optimiser": "adam", "learning_rate": 0.003, "mean_field": True}
    whole, cut = (run(method, 3, data, setup, cuts=each, **own)[1] for each in ([3], [1, 2]))
    assert same_bytes(whole.parameters, cut.parameters) and same_bytes(whole.moments, cut.moments)
    monkeypatch.setattr(compiling, "_STEP", 1)
    for name, value in run(method, 3, data, setup, **own)[1].parameters.items():
        np.testing.assert_allclose(whole.parameters[name], value, atol=1e-4)


@pytest.mark.parametrize("method", [PRETRAINED, "el-dbn", "dbn-loss", "bl"])
def test_a_spare_binary_input_is_never_on(method, monkeypatch):
    data = replace(DATA, inputs=X[:100, :41], labels=Y[:100], validation_inputs=X[403:700, :41])
    spare, narrowed = [], compiling.Widening.narrowed

    def watched(wide, found):
        spare.extend(found[k][41:] for k in found.keys() & {"rbm.0.weights"})
        return narrowed(wide, found)

    monkeypatch.setattr(compiling.Widening, "narrowed", watched)
    start, end, _ = run(method, data=data, **({"mu": 0.1} if method == "bl" else {}))
    assert spare[-1].shape == (23, 24) and not np.any(spare)
    assert not same_bytes(start, end.parameters)


@pytest.mark.parametrize(
    ("method", "own"),
    [
        (PRETRAINED, {"mean_field": True}),
        ("ffn", {"dropout": 0.2, "momentum": 0.5, "weight_decay": 0.01}),
        ("el-dbn", {"delta": 0.003}),
        ("dbn-loss", {}),
        ("bl", {}),
    ],
)
def test_leaving_out_the_inputs_that_are_zero_changes_nothing(method, own, monkeypatch):
    sparse = np.hstack([X, X * 0, X * (np.arange(len(X)) % 50 == 0)[:, None]])
    data = replace(DATA, inputs=sparse[:403], validation_inputs=sparse[403:700])
    dense, counts = run(method, data=data, **own)[1].parameters, []

    def counted(*arguments, count=advance_module.most_active_inputs):
        counts.append(count(*arguments))
        return counts[-1]

    monkeypatch.setattr("beliefbox.training.advance.most_active_inputs", counted)
    monkeypatch.setattr(advance_module, "_FEWEST_WEIGHTS", 0)
    whole, cut = (run(method, data=data, cuts=each, **own)[1].parameters for each in ([3], [1, 2]))
    assert counts == [96] * 3
    assert same_bytes(whole, cut)
    for name, value in dense.items():
        np.testing.assert_allclose(whole[name], value, atol=1e-5)


@pytest.mark.parametrize("share", [0.25, 2.0])
def test_a_relative_box_is_a_share_of_the_unboxed_travel(share):
    stored = run(PRETRAINED)[1].parameters
    start, free, _ = run("dbn-ffn", stored=stored, keep="last")
    names = ["rbm.0.weights", "rbm.1.weights"]
    distance = np.sqrt(np.mean(oracle.flat([free.parameters[k] - start[k] for k in names]) ** 2))
    own = MethodSettings(epochs=3, batch_size=20, relative_delta=share, keep="last")
    end = run_phases(phases_of(SETUP, "ffn-dbn", own), DATA, stored, epoch_bar([], False))[0]
    furthest = max(np.abs(end[name] - start[name]).max() for name in names)
    assert furthest == pytest.approx(share * distance, rel=1e-3)
