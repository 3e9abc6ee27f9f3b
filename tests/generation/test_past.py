"""The two ways to summarise a past agree."""

import pandas as pd
import torch
from hypothesis import given
from hypothesis import strategies as st

from cycle_repr._generation.network import after_visit, empty_past, past_until, tokens_of
from cycle_repr._sequences.histories import build_histories


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 6), st.integers(0, 4)), min_size=1, max_size=30))
def test_sampling_and_training_summarise_a_past_alike(rows):
    table = pd.DataFrame(rows, columns=["owner", "time", "token"])
    h = build_histories(table, 3, dated=False)
    for visit, owner in enumerate(h.owner):
        if visit == h.visit_bounds[owner]:
            past = empty_past(torch.zeros(1, 0))
        past = after_visit(past, h.time[[visit]], tokens_of(h, torch.tensor([visit])))
        real = past_until(h, owner[None], torch.tensor([visit + 1]), torch.zeros(1, 0))
        assert torch.equal(real.marks[real.seen.items.argsort()], past.marks)
        assert all(torch.equal(a, b) for a, b in zip(real[2:], past[2:], strict=True))
