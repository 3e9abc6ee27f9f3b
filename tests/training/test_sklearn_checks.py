"""scikit-learn's conventions, for every public estimator. All data is simulated.

Its own checks are run where they need no data. The others fit on arrays of numbers, which no estimator here takes, so
what they check is checked again on events and tables.
"""

import copy
import inspect

import joblib
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks
from sklearn.utils.validation import check_is_fitted

import cycle_repr
from cycle_repr import CohortClassifier, CohortTransformer, CycleEncoder, RiskModel, simulate_circles, simulate_events

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # the data is far too small

PUBLIC = [getattr(cycle_repr, name) for name in cycle_repr.__all__]
ESTIMATORS = [kind for kind in PUBLIC if inspect.isclass(kind) and issubclass(kind, BaseEstimator)]
EVENTS = simulate_events(40)
COHORT = EVENTS.groupby("subject")["time"].max().reset_index(name="prediction_time").assign(label=[True, False] * 20)

WITHOUT_DATA = [
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_estimator_tags_renamed",
    "check_valid_tag_types",
    "check_mixin_order",
    "check_no_attributes_set_in_init",
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_parameters_default_constructible",
    "check_get_params_invariance",
    "check_set_params",
]


def small(kind):
    if kind is RiskModel:
        return RiskModel(small(CycleEncoder), max_steps=1, settings={"members": 2, "tree_rounds": 2})
    if kind is CohortClassifier:
        return CohortClassifier(small(RiskModel), EVENTS)
    if kind is CohortTransformer:
        return CohortTransformer(small(CycleEncoder), EVENTS)
    sizes = {"dim": 8} if kind is cycle_repr.FixedVectors else {"dim": 8, "max_steps": 1}
    return kind(**{name: size for name, size in sizes.items() if name in inspect.signature(kind).parameters})


def data_for(model):
    """The arguments of `fit`, by their names."""
    data = {"events": EVENTS, "cohort": COHORT, "X": COHORT, "table": simulate_circles(100)}
    return {name: data[name].copy() for name in inspect.signature(model.fit).parameters if name in data}


def output(model):
    if hasattr(model, "transform") or hasattr(model, "predict"):
        method = model.transform if hasattr(model, "transform") else model.predict
        return pd.DataFrame(method(COHORT if hasattr(model, "events") else EVENTS))
    drawn = model.sample(3, random_state=0)
    return getattr(drawn, "events", drawn)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_the_checks_that_need_no_data(kind):
    for check in WITHOUT_DATA:
        getattr(estimator_checks, check)(kind.__name__, small(kind))


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_an_unfitted_estimator_says_so(kind):
    for use in (check_is_fitted, output):
        with pytest.raises(NotFittedError):
            use(small(kind))


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_fitting_adds_only_learned_state_and_using_it_changes_nothing(kind):
    model = small(kind)
    data, arguments = data_for(model), model.get_params(deep=False)
    digest = joblib.hash({name: value for name, value in arguments.items() if name != "events"})

    assert model.fit(**data) is model
    check_is_fitted(model)
    assert all(name.startswith("_") or name.endswith("_") for name in vars(model).keys() - arguments.keys())
    assert all(getattr(model, name) is value for name, value in arguments.items())
    assert joblib.hash({name: value for name, value in arguments.items() if name != "events"}) == digest
    assert all(given.equals(data_for(model)[name]) for name, given in data.items())
    with pytest.raises(NotFittedError):
        check_is_fitted(clone(model))

    state = dict(vars(model))
    first = output(model)
    assert vars(model).keys() == state.keys()
    assert all(vars(model)[name] is value for name, value in state.items())
    assert output(copy.deepcopy(model)).equals(first)
    assert output(model.fit(**data)).equals(first)
