"""Programs written against a release keep working, and what it saved still opens."""

import pandas as pd
import pytest
from interface import interface
from saved_models import HERE, KINDS, outputs

from cycle_repr._training.storage import FORMAT_VERSION


def test_the_public_names_and_signatures_are_those_listed():
    """A line of the list may gain optional arguments, and is never removed."""
    assert list(interface()) == (HERE / "interface.txt").read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_loads_and_gives_what_it_gave(kind, preset, version):
    place = HERE / f"format{version}" / f"{kind}-{preset}"
    model = KINDS[kind].load(place, device="cpu")
    given = outputs(model, place.parent)
    assert len(model.history_) == model.max_steps == 20
    assert set(given) == {path.stem for path in place.glob("*.parquet")}
    for name, frame in given.items():
        pd.testing.assert_frame_equal(
            frame, pd.read_parquet(place / f"{name}.parquet"), atol=1e-4, check_index_type=False
        )
