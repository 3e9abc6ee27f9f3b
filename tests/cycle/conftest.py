import pytest

from cycle_repr import CycleEncoder, simulate_events

SMALL = {"visit_dim": 16, "width": 16}


@pytest.fixture(scope="package")
def events():
    return simulate_events(300, random_state=1)


@pytest.fixture(scope="package")
def small():
    """Makes narrow, briefly trained encoders."""

    def make(preset="default", max_steps=12, random_state=0, **settings):
        return CycleEncoder(
            preset, dim=16, max_steps=max_steps, settings=SMALL | settings, device="cpu", random_state=random_state
        )

    return make


@pytest.fixture(scope="package", params=["default", "paper"])
def fitted(request, events, small):
    return small(request.param).fit(events, progress=False)
