"""Programs written against a release keep working, and what it saved still opens."""

import json
import re
from itertools import product

import pandas as pd
import pytest
import snapshots
import torch
from interface import interface
from saved_models import HERE, KINDS, outputs

from cycle_repr._training.plan import seed_for
from cycle_repr._training.storage import FORMAT_VERSION


class BatchNoise:
    """The noise behind the stored draws: one stream for a whole batch, in place of one for each subject."""

    def __init__(self, index, visits, random_state):
        self.rows, self.generator = len(index), torch.Generator().manual_seed(seed_for(random_state, "draws"))

    def integers(self, high):
        return torch.randint(high, (self.rows,), generator=self.generator)

    def normal(self, sizes, dim):
        return torch.randn(int(sizes.sum()), dim, generator=self.generator)

    def uniform(self, sizes):
        return torch.rand(int(sizes.sum()), generator=self.generator)


def test_the_public_names_and_signatures_are_those_listed():
    """A line of the list may gain optional arguments, and is never removed."""
    assert list(interface()) == (HERE / "interface.txt").read_text(encoding="utf-8").splitlines()


def as_released(line, released):
    """`line` without any optional positional arguments that were added last before the keyword-only ones."""
    (before, star, after), earlier = line.partition(", *, "), released.partition(", *, ")[0]
    added = re.fullmatch(re.escape(earlier) + r"(, \w+=[^,]+)+", before)
    return earlier + star + after if added and star else line


@pytest.mark.parametrize(
    ("line", "kept"),
    [("f(a, y=None, *, b=1)", True), ("f(a, y, *, b=1)", False), ("f(y=None, a=1, *, b=1)", False)],
)
def test_only_an_optional_last_positional_argument_is_no_break(line, kept):
    assert (as_released(line, "f(a, *, b=1)") == "f(a, *, b=1)") == kept


@pytest.mark.parametrize("release", sorted(HERE.glob("format*/interface*.txt")), ids=lambda path: path.stem)
def test_nothing_that_a_release_promised_has_gone(release):
    """A signature may have gained optional arguments at its end. The released lists are never edited."""
    today = {line.partition("(")[0]: line for line in interface()}
    for line in release.read_text(encoding="utf-8").splitlines():
        line = (
            line.replace("(n_rows, ", "(n_rows=None, ") if line.startswith("cycle_repr.CoDi.") else line
        )  # optional now
        promised, _, keywords = line.removesuffix(")").partition(", **")
        now = as_released(today[line.partition("(")[0]], line)
        assert now.startswith(promised)
        added = now.removeprefix(promised).removesuffix(")")
        assert keywords in added
        assert all("=" in part or "*" in part for part in added.split(", ") if part), line


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize(
    ("kind", "preset"),
    [*product(KINDS, ["default"]), ("CycleEncoder", "paper"), ("CoDi", "paper"), ("CycleEncoder", "labels")],
)
def test_a_saved_model_loads_and_gives_what_it_gave(kind, preset, version, monkeypatch):
    monkeypatch.setattr("cycle_repr._encoder.model.SubjectNoise", BatchNoise)
    place = HERE / f"format{version}" / f"{kind}-{preset}"
    model = KINDS[kind].load(place, device="cpu")
    given = outputs(model, place.parent)
    assert len(model.history_) == model.max_steps == 20
    assert set(given) == {path.stem for path in place.glob("*.parquet")}
    for name, frame in given.items():
        pd.testing.assert_frame_equal(
            frame, pd.read_parquet(place / f"{name}.parquet"), atol=1e-4, check_index_type=False
        )


@pytest.mark.parametrize("name", snapshots.RUNS)
def test_the_first_steps_have_the_recorded_losses(name):
    recorded, losses = json.loads(snapshots.FILE.read_text(encoding="utf-8"))[name], snapshots.losses(name)
    assert list(losses) == list(recorded)
    for loss, values in losses.items():
        assert values == pytest.approx(recorded[loss], rel=2e-4, abs=1e-6), loss
