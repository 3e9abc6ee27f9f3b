import math

import pytest
import torch

from cycle_repr import InputError
from cycle_repr.diffusion.schedules import Schedule, cosine_schedule, linear_schedule


@pytest.mark.parametrize("t", [1, 500, 1000])
def test_linear_matches_the_product_in_plain_floats(t):
    betas = [1e-4 + (0.02 - 1e-4) * i / 999 for i in range(t)]
    schedule = linear_schedule()
    assert schedule.beta[t - 1].item() == pytest.approx(betas[-1], rel=1e-6)
    assert schedule.alpha_bar[t - 1].item() == pytest.approx(math.prod(1 - beta for beta in betas), rel=1e-6)


def cosine_signal(t, steps):
    return (math.cos((t / steps + 0.008) / 1.008 * math.pi / 2) / math.cos(0.008 / 1.008 * math.pi / 2)) ** 2


@pytest.mark.parametrize("t", [1, 25, 49])
def test_cosine_matches_its_closed_form(t):
    assert cosine_schedule(50).alpha_bar[t - 1].item() == pytest.approx(cosine_signal(t, 50), rel=1e-6)


def test_cosine_caps_its_last_step():
    assert cosine_schedule(50).alpha_bar[-1].item() == pytest.approx(0.001 * cosine_signal(49, 50), rel=1e-6)


@pytest.mark.parametrize("make", [linear_schedule, cosine_schedule])
@pytest.mark.parametrize("steps", [1, 2, 1000])
def test_signal_falls_at_every_step_and_stays_positive(make, steps):
    schedule = make(steps)
    assert len(schedule) == steps
    assert (schedule.alpha_bar.diff() < 0).all()
    assert 0 < schedule.alpha_bar[-1] <= schedule.alpha_bar[0] < 1


def test_buffers_follow_the_module_and_are_not_saved():
    schedule = linear_schedule(10).to("meta")
    assert schedule.beta.is_meta
    assert schedule.alpha_bar.is_meta
    assert not schedule.state_dict()


@pytest.mark.parametrize("beta", [[], [0.0], [0.5, 1.0], [-0.1], [math.nan], [[0.1]]])
def test_impossible_variances_are_refused(beta):
    with pytest.raises(InputError, match="between 0 and 1"):
        Schedule(torch.tensor(beta))


@pytest.mark.parametrize("make", [linear_schedule, cosine_schedule])
@pytest.mark.parametrize("steps", [0, -3])
def test_no_steps_is_refused(make, steps):
    with pytest.raises(InputError, match="one or more"):
        make(steps)
