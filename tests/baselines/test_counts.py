"""Count baselines against a loop over rows."""

import numpy as np
import pandas as pd
import pytest

from cycle_repr._baselines import counts
from cycle_repr._baselines.counts import CodeCounts, HistoryLength
from cycle_repr._datasets.simulated import simulate_events
from cycle_repr._events.cohorts import build_cohort
from cycle_repr.errors import InputError


@pytest.fixture(scope="module")
def events():
    return simulate_events(100)


@pytest.mark.parametrize("block", [7, 10**6])
def test_counts_agree_with_a_loop(block, monkeypatch):
    monkeypatch.setattr(counts, "_BLOCK", block)
    rng = np.random.default_rng(0)
    events = pd.DataFrame(rng.integers(0, [5, 9, 4], (150, 3)), columns=["subject", "time", "code"])
    at = pd.DataFrame({"subject": rng.integers(0, 5, 20), "prediction_time": rng.uniform(3, 10, 20)})
    table = CodeCounts().fit(events).transform(events, at=at).sparse.to_dense()
    assert table.index.tolist() == list(at.itertuples(index=False, name=None))
    for (subject, now), row in np.expm1(table).iterrows():
        past = events[(events["subject"] == subject) & (events["time"] <= now)].drop_duplicates()
        faded = 0.5 ** (past["time"].rank(method="dense", ascending=False) - 1)
        for code in range(4):
            assert row[f"count {code}"] == pytest.approx((past["code"] == code).sum(), rel=1e-5)
            assert row[f"recent {code}"] == pytest.approx(faded[past["code"] == code].sum(), rel=1e-5)


@pytest.mark.parametrize("times", [[5] * 7, range(-1, 6)])
def test_a_code_counts_once_in_a_stay(times):
    seven = pd.DataFrame({"subject": 1, "time": times, "visit": 9, "system": "icd10", "code": "I10"})
    row = np.expm1(CodeCounts(min_subjects=1).fit(seven).transform(seven).sparse.to_dense()).iloc[0]
    assert row[["count icd10:I10*", "recent icd10:I10*"]].tolist() == pytest.approx([1, 1])
    assert np.expm1(HistoryLength().fit(seven).transform(seven)).iloc[0].tolist() == pytest.approx([1, 1, 1])


def test_a_category_counts_once_in_a_visit_and_again_in_another():
    events = pd.DataFrame(
        {"subject": 1, "time": 1, "visit": [1, 1, 1, 2], "system": "icd10", "code": ["E11.9", "E119", "E112", "E119"]}
    )
    row = np.expm1(CodeCounts(min_subjects=1).fit(events).transform(events).sparse.to_dense()).iloc[0]
    assert row[["count icd10:E11*", "count icd10:E119", "count icd10:E112"]].tolist() == pytest.approx([2, 2, 1])


def test_a_stay_that_is_still_open_shows_only_its_past():
    stay = pd.DataFrame({"subject": 1, "time": [1, 2, 8], "visit": 0, "code": ["a", "a", "b"]})
    at = pd.DataFrame({"subject": [1], "prediction_time": 5})
    row = np.expm1(CodeCounts(min_subjects=1).fit(stay).transform(stay, at=at).sparse.to_dense()).iloc[0]
    assert row[["count a", "count b"]].tolist() == pytest.approx([1, 0])


def test_lengths_by_hand():
    events = pd.DataFrame({"subject": 1, "time": pd.to_datetime([0, 10, 10, 50], unit="D"), "code": list("abcd")})
    at = pd.DataFrame({"subject": [1], "prediction_time": pd.to_datetime([14], unit="D")})
    row = np.expm1(HistoryLength().fit(events).transform(events, at=at)).iloc[0]
    assert row.tolist() == pytest.approx([2, 3, 2, 14, 4, 14], rel=1e-5)


def test_only_icd_codes_have_categories():
    events = pd.DataFrame(
        {
            "subject": 1,
            "time": 1,
            "system": ["icd9", "icd10", "icd10", "sku"],
            "code": ["E8889", "E8889", "I10", "E8889"],
        }
    )
    expected = {"icd9:E8889", "icd9:E888*", "icd10:E8889", "icd10:E88*", "icd10:I10*", "sku:E8889"}
    assert set(CodeCounts(min_subjects=1).fit(events).codes_) == expected


def test_codes_are_chosen_by_their_number_of_subjects():
    events = pd.DataFrame({"subject": [1, 2, 3, 1, 2, 1, 1, 1, 1], "time": range(9), "code": list("aaabbcccc")})
    assert CodeCounts().fit(events).codes_.tolist() == ["a", "b"]
    assert CodeCounts(max_codes=1).fit(events).codes_.tolist() == ["a"]
    assert CodeCounts(min_subjects=9).fit(events).transform(events).shape == (3, 3)


@pytest.mark.parametrize("kind", [HistoryLength, CodeCounts])
class TestEveryEncoder:
    def test_row_order_changes_nothing(self, kind, events):
        shuffled = events.sample(frac=1, random_state=0)
        pd.testing.assert_frame_equal(kind().fit(events).transform(events), kind().fit(shuffled).transform(shuffled))

    def test_the_future_changes_nothing(self, kind, events):
        encoder, at = kind().fit(events), build_cohort(events, "heart_failure").groupby("subject").nth(1)
        past = events[events["time"] <= events["subject"].map(at.set_index("subject")["prediction_time"])]
        assert np.array_equal(encoder.transform(events, at=at), encoder.transform(past, at=at))

    def test_a_row_with_no_past_is_zero_with_a_warning(self, kind, events):
        at = pd.DataFrame({"subject": [events["subject"].max()], "prediction_time": "1900-01-01"})
        with pytest.warns(UserWarning, match="1 of 1 rows have no past"):
            assert not kind().fit(events).transform(events, at=at).to_numpy().any()

    def test_the_other_kind_of_time_is_refused(self, kind, events):
        with pytest.raises(InputError, match="fitted on times that are dates"):
            kind().fit(events).transform(events.assign(time=1))
