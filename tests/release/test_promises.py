"""What a release saved still opens, with the same predictions and the same distribution of draws."""

import json

import pandas as pd
import pytest
import snapshots
from saved_models import HERE, KINDS, draws, predictions
from scipy import stats

from cycle_repr._training.storage import FORMAT_VERSION

PLACES = sorted(path.parent for path in HERE.glob("format*/*/model.json"))
FALSE_ALARM = 1e-4  # for each of about fifty columns


def probability_of_difference(ours, theirs):
    """The least p-value of the tests that two columns have one distribution."""
    if ours.dtype.kind not in "iufM":
        both = pd.concat([ours, theirs], keys=[0, 1]).astype(str).fillna("missing")
        return stats.chi2_contingency(pd.crosstab(both.index.get_level_values(0), both.to_numpy())).pvalue
    blanks = [[column.isna().sum(), column.count()] for column in (ours, theirs)]
    numbers = [pd.to_numeric(column.dropna()).astype(float) for column in (ours, theirs)]
    return min(stats.fisher_exact(blanks).pvalue, stats.ks_2samp(*numbers, method="asymp").pvalue)


def test_every_kind_of_model_is_pinned_in_every_format():
    pinned = {(place.parent.name, place.name.split("-")[0]) for place in PLACES}
    assert pinned == {(f"format{version}", kind) for version in range(1, FORMAT_VERSION + 1) for kind in KINDS}


@pytest.mark.parametrize("place", PLACES, ids=lambda place: f"{place.parent.name}/{place.name}")
def test_a_saved_model_loads_and_gives_what_it_gave(place):
    model = KINDS[place.name.split("-")[0]].load(place, device="cpu")
    stored = {path.stem: pd.read_parquet(path) for path in place.glob("*.parquet")}
    assert len(model.history_) == model.max_steps
    for name, frame in predictions(model, place).items():
        pd.testing.assert_frame_equal(frame, stored.pop(name), atol=1e-4, check_index_type=False)
    for name, frame in draws(model, place, random_state=2).items():
        theirs = stored.pop(name)
        assert frame.dtypes.astype(str).equals(theirs.dtypes.astype(str))
        for column in frame:
            assert probability_of_difference(frame[column], theirs[column]) > FALSE_ALARM, (name, column)
    assert not stored


def test_the_comparison_of_draws_notices_a_change():
    table = pd.read_parquet(HERE / "format1" / "CoDi-cascade" / "sample.parquet")
    assert probability_of_difference(table["x"], table["x"] + table["x"].std() / 2) < FALSE_ALARM
    assert probability_of_difference(table["circle"], table["circle"].mask(table.index < 120, "A")) < FALSE_ALARM


@pytest.mark.parametrize("name", snapshots.RUNS)
def test_the_first_steps_have_the_recorded_losses(name):
    recorded, losses = json.loads(snapshots.FILE.read_text(encoding="utf-8"))[name], snapshots.losses(name)
    assert list(losses) == list(recorded)
    for loss, values in losses.items():
        assert values == pytest.approx(recorded[loss], rel=2e-4, abs=1e-6), loss
