"""What the base class promises of both estimators that can be saved."""

import ast
import inspect
import signal
import warnings
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from cycle_repr import CoDi, CycleEncoder, HistoryGenerator, InputError, RiskModel, simulate_circles, simulate_events
from cycle_repr._encoder import estimator as fitting
from cycle_repr._encoder import networks as encoder_settings
from cycle_repr._synthesizer import settings as codi_settings
from cycle_repr._training import loop
from cycle_repr._training import loop as estimator
from cycle_repr._training.storage import load_model, save_model

FORMAT_1 = Path(__file__).parents[1] / "release" / "format1"
MODULES = {CycleEncoder: encoder_settings, CoDi: codi_settings}
LATER = {CycleEncoder: {"value_bins": 3, "repeat_labels": False}, CoDi: {"closeness": 0.5}}
BOTH = pytest.mark.parametrize("kind", MODULES)


def small(kind, **arguments):
    """An unfitted estimator, and simulated data for it."""
    if kind is CoDi:
        return CoDi(**{"settings": {"width": 8}} | arguments), simulate_circles(100)
    return CycleEncoder(**{"dim": 8, "settings": {"visit_dim": 8, "width": 8}} | arguments), simulate_events(60)


def output(model):
    if isinstance(model, CoDi):
        return model.sample(5)
    return model.transform(pd.read_parquet(FORMAT_1 / "simulated_events.parquet"))


@pytest.mark.parametrize("kind", [CycleEncoder, CoDi, RiskModel, HistoryGenerator])
def test_every_preset_is_within_its_bounds_and_every_number_has_some(kind):
    for preset in kind._schema.presets.values():
        assert kind._schema.check(asdict(preset)) == asdict(preset)
        for name, value in asdict(preset).items():
            wrong = [-1, 2e9, float("nan"), True, "1"] if type(value) in (int, float) else [1, "?", None]
            for one in wrong:
                with pytest.raises(InputError, match=f"The setting {name} must be"):
                    kind._schema.check({name: one})


def test_settings_are_read_from_numpy_and_from_text():
    schema = CycleEncoder._schema
    expected = {"width": 8, "held_out": 0.0, "cycle": False, "forecast_exclude": ("I10", "E11")}
    given = {"width": np.int64(8), "held_out": 0, "cycle": np.False_, "forecast_exclude": ["I10", "E11"]}
    assert repr(schema.check(given)) == repr(expected)
    assert repr(schema.parse(["width=8", "held_out=0", "cycle=False", "forecast_exclude=I10, E11"])) == repr(expected)


@BOTH
def test_the_paper_preset_inherits_nothing(kind):
    """Run the module again with every default of `Settings` replaced by None."""
    tree = ast.parse(inspect.getsource(MODULES[kind]))
    classes = [node for node in tree.body if getattr(node, "name", "").endswith("Settings")]
    assert classes
    for field in (field for settings in classes for field in settings.body):
        if isinstance(field, ast.AnnAssign):
            field.value = ast.Constant(None)
    names = {"__name__": MODULES[kind].__name__, "__package__": MODULES[kind].__package__}
    exec(compile(ast.fix_missing_locations(tree), "settings", "exec"), names)
    assert asdict(names["PRESETS"]["paper"]) == asdict(MODULES[kind].PRESETS["paper"])


@BOTH
def test_changing_the_default_preset_changes_no_loaded_model(kind, monkeypatch):
    """The saved model is older than some of the settings."""
    module, source = MODULES[kind], FORMAT_1 / f"{kind.__name__}-default"
    expected, (description, _) = kind.load(source), load_model(source, kind.__name__)
    assert description["settings"].keys() < asdict(expected.settings_).keys()
    outputs = output(expected)
    changed = replace(module.PRESETS["paper"], **LATER[kind])
    monkeypatch.setitem(module.PRESETS, "default", changed)
    monkeypatch.setattr(type(changed).__init__, "__defaults__", tuple(vars(changed).values()))
    loaded = kind.load(source)
    assert loaded.settings_ == expected.settings_
    assert output(loaded).equals(outputs)


@BOTH
def test_a_setting_from_a_later_version_is_refused(kind, tmp_path):
    description, tensors = load_model(FORMAT_1 / f"{kind.__name__}-default", kind.__name__)
    save_model(tmp_path, kind.__name__, description | {"settings": description["settings"] | {"later": 1}}, tensors)
    with pytest.raises(InputError, match="setting 'later' that this version lacks"):
        kind.load(tmp_path)


@BOTH
def test_no_steps_are_saved_as_none_and_arguments_as_given(kind, tmp_path):
    model, data = small(kind, max_steps=0, settings={"width": 8, "batch_size": 0})
    model.fit(data, progress=False).save(tmp_path)
    with warnings.catch_warnings(action="error"):
        loaded = kind.load(tmp_path)
    assert model.settings_.steps == loaded.settings_.steps == loaded.training_["steps"] == 0
    assert loaded.get_params() == model.get_params()


@BOTH
@pytest.mark.filterwarnings("ignore:.*unknown to the model")
def test_an_interrupted_model_says_so_and_never_replaces_a_finished_one(kind, tmp_path, monkeypatch):
    model, data = small(kind, max_steps=50)
    once = map(signal.raise_signal, [signal.SIGINT])  # a second Ctrl-C would also stop the fitting of the hazards
    monkeypatch.setattr(loop, "learning_rate_at", lambda *_: next(once, None) or 1e-3)
    with pytest.raises(KeyboardInterrupt):
        model.fit(data, progress=False)
    model.save(tmp_path)
    with pytest.warns(UserWarning, match="unfinished: training was interrupted after 1 of 50 steps"):
        assert kind.load(tmp_path).history_.equals(model.history_)

    model.save(tmp_path)  # one unfinished model may replace another, and a finished one may replace that
    monkeypatch.undo()
    finished = small(kind, max_steps=2)[0].fit(data, progress=False)
    finished.save(tmp_path)
    with pytest.raises(InputError, match="Won't replace the finished model"):
        model.save(tmp_path)
    assert output(kind.load(tmp_path)).equals(output(finished))


def test_ctrl_c_just_after_the_last_step_keeps_the_finished_model(monkeypatch):
    (model, data), keep = small(CoDi, max_steps=2), estimator.Estimator._keep
    monkeypatch.setattr(estimator.Estimator, "_keep", lambda *a: signal.raise_signal(signal.SIGINT) or keep(*a))
    with pytest.raises(KeyboardInterrupt):
        model.fit(data, progress=False)
    assert model.training_["steps"] == 2


def test_ctrl_c_while_the_hazards_are_fitted_changes_nothing_in_the_model(monkeypatch):
    (model, events), train = small(CycleEncoder, max_steps=4), fitting.train
    expected = clone(model).fit(events, progress=False).forecast(events, ["I10"])
    monkeypatch.setattr(fitting, "train", lambda *a, **k: signal.raise_signal(signal.SIGINT) or train(*a, **k))
    with pytest.raises(KeyboardInterrupt):
        model.fit(events, progress=False)
    assert model.forecast(events, ["I10"]).equals(expected)


def test_a_process_that_never_sees_the_saved_model_gives_up_with_the_cause(tmp_path, monkeypatch):
    model = CoDi.load(FORMAT_1 / "CoDi-default")
    monkeypatch.setattr(estimator, "is_main_process", lambda: False)
    monkeypatch.setattr(estimator, "_SECONDS_TO_WAIT", 0.1)
    model.save(tmp_path)
    with pytest.raises(InputError, match="disk that all processes share"):
        CoDi.load(tmp_path)


def test_a_model_that_stopped_early_is_finished(tmp_path):
    noise = pd.DataFrame({name: list("123456") * 10 for name in "abcdef"}).apply(
        lambda column: column.sample(frac=1, random_state=ord(column.name)).to_numpy()
    )
    model = CoDi(max_steps=1_000, settings={"width": 32, "depth": 1, "sparsity": 0}).fit(noise, progress=False)
    assert len(model.history_) < 1_000
    model.save(tmp_path)
    with warnings.catch_warnings(action="error"):
        CoDi.load(tmp_path)
