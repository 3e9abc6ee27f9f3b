import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cycle_repr._encoder.networks import _count_pairs
from cycle_repr._encoder.objective import take_future, window_ends
from cycle_repr._sequences.histories import DAY, _split_open_visits, build_histories, check_inputs, list_cuts
from cycle_repr.errors import InputError

ROWS = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 5), st.integers(0, 1), st.integers(0, 6)), min_size=1)


@given(rows=ROWS, dated=st.booleans())
def test_forecast_targets_against_brute_force(rows, dated):
    table = pd.DataFrame(rows, columns=["owner", "time", "visit", "token"])
    table["visit"] += 2 * table["time"]  # up to two visits at a time
    histories = build_histories(table.assign(time=table["time"] * int(DAY)), 3, dated)
    cuts = list_cuts(histories, every_visit=True)
    novel = take_future(histories, cuts.end, window_ends(histories, cuts, horizon=2)).novel
    moments = table[["owner", "time"]].drop_duplicates().sort_values(["owner", "time"])
    assert len(cuts.end) == len(moments)
    for i, (owner, now) in enumerate(moments.itertuples(index=False)):
        own = table[table["owner"] == owner]
        later = sorted(set(own["time"][own["time"] > now]))
        window = [t for t in later if t <= now + 2] if dated else later[:2]
        expected = set(own["token"][own["time"].isin(window)]) - set(own["token"][own["time"] <= now])
        assert sorted(novel.items[novel.owner == i].tolist()) == sorted(expected)


def test_one_huge_subject_adds_a_bounded_number_of_pairs():
    histories = build_histories(pd.DataFrame({"owner": 0, "time": 0, "token": np.arange(30_000)}), 1, dated=False)
    assert _count_pairs(histories, 30_000, np.random.default_rng(0)).nnz == 2_000 * 1_999
    assert torch.equal(histories.novel, torch.arange(30_000, dtype=torch.int32))


def test_too_many_times_inside_visits_are_refused():
    table = pd.DataFrame({"owner": 0, "time": np.arange(6_000), "token": 0, "visit": 0})
    with pytest.raises(InputError, match="5,999 prediction times fall inside visits"):
        _split_open_visits(table, table["owner"].to_numpy(), table["time"].to_numpy(), n_subjects=1)


@pytest.mark.parametrize(
    "subjects",
    [[7, 8, 7], [7.0, 8.0, 7.0], ["7", "8", " 7 "], pd.Categorical(["7", "8", "7"]), np.array([7, 8, "7"], object)],
)
def test_only_the_cohorts_subjects_are_checked_however_their_ids_are_stored(subjects):
    events = pd.DataFrame(
        {"subject": subjects, "time": [1, 2, 3], "code": ["I10", "no code", "E11"], "system": "icd10"}
    )
    checked, _ = check_inputs(events, pd.DataFrame({"subject": ["7"], "prediction_time": 3}), "numbers")
    assert checked["code"].tolist() == ["I10", "E11"]


def test_messages_count_rows_in_the_whole_table():
    events = pd.DataFrame({"subject": [1, 1, 2], "time": 1, "code": ["428", "250", "42"], "system": "icd9"})
    with pytest.warns(UserWarning, match="'42' in row 2"):
        check_inputs(events, pd.DataFrame({"subject": [2], "prediction_time": 1}), "numbers")


def test_other_subjects_events_still_settle_the_order_of_day_and_month():
    events = pd.DataFrame({"subject": [1, 2], "time": ["01/02/2020", "25/02/2020"], "code": "a"})
    checked, _ = check_inputs(events, pd.DataFrame({"subject": [1], "prediction_time": "2021-01-01"}), "dates")
    assert checked["time"].iloc[0] == pd.Timestamp("2020-02-01")


def test_a_respelled_subject_is_refused_even_where_some_may_lack_events():
    events = pd.DataFrame({"subject": ["1", "007", "9"], "time": 1, "code": "a"})
    events.attrs["reading"] = {"subjects_without_events": 1}
    with pytest.raises(InputError, match="names a subject that the events lack"):
        check_inputs(events, pd.DataFrame({"subject": ["1", "7"], "prediction_time": 1}), "numbers")
