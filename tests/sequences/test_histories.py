import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cycle_repr._encoder.networks import count_pairs
from cycle_repr._encoder.objective import take_future, window_ends
from cycle_repr._sequences.histories import DAY, build_histories, list_cuts, split_open_visits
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
    assert count_pairs(histories, 30_000, np.random.default_rng(0)).nnz == 2_000 * 1_999
    assert torch.equal(histories.novel, torch.arange(30_000, dtype=torch.int32))


def test_too_many_times_inside_visits_are_refused():
    table = pd.DataFrame({"owner": 0, "time": np.arange(6_000), "token": 0, "visit": 0})
    with pytest.raises(InputError, match="5,999 prediction times fall inside visits"):
        split_open_visits(table, table[["owner", "time"]], n_subjects=1)
