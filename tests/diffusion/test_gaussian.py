"""The formulas against closed forms worked out in double precision, apart from the library's schedule."""

import math
from types import SimpleNamespace

import pytest
import torch

from cycle_repr.diffusion import gaussian
from cycle_repr.diffusion.schedules import linear_schedule

SCHEDULE = linear_schedule()
BETAS = [1e-4 + (0.02 - 1e-4) * i / 999 for i in range(1000)]


def assert_near(actual, expected, atol=1e-4):
    torch.testing.assert_close(actual.double(), expected.double(), rtol=1e-4, atol=atol)


@pytest.fixture(params=[0, 1, 499, 999], ids=["first", "second", "middle", "last"])
def case(request):
    step = request.param
    clean, noise, other = torch.randn(3, 5, 4, 3, generator=torch.Generator().manual_seed(step))
    signal, variance = 1.0, 0.0
    for beta in BETAS[: step + 1]:  # single steps of eq. 1, composed
        signal_before, variance_before = signal, variance
        signal, variance = math.sqrt(1 - beta) * signal, (1 - beta) * variance + beta
    return SimpleNamespace(
        t=torch.full((5,), step),
        clean=clean,
        noise=noise,
        other=other,
        noisy=signal * clean + math.sqrt(variance) * noise,
        beta=BETAS[step],
        signal=signal,
        variance=variance,
        signal_before=signal_before,
        variance_before=variance_before,
    )


def test_one_jump_equals_the_single_steps_composed(case):
    assert_near(gaussian.add_noise(SCHEDULE, case.clean, case.t, case.noise), case.noisy)


def test_velocity_is_the_derivative_of_the_sample_by_its_angle(case):
    def sample(angle):
        return math.cos(angle) * case.clean.double() + math.sin(angle) * case.noise.double()

    angle = math.acos(case.signal)
    derivative = (sample(angle + 1e-6) - sample(angle - 1e-6)) / 2e-6
    assert_near(gaussian.velocity(SCHEDULE, case.clean, case.t, case.noise), derivative)


def test_true_predictions_recover_the_clean_sample_and_the_noise(case):
    v = case.signal * case.noise - math.sqrt(case.variance) * case.clean
    assert_near(gaussian.clean_from_velocity(SCHEDULE, case.noisy, case.t, v), case.clean)
    assert_near(gaussian.noise_from_velocity(SCHEDULE, case.noisy, case.t, v), case.noise)
    assert_near(gaussian.clean_from_noise(SCHEDULE, case.noisy, case.t, case.noise), case.clean)


def test_posterior_is_gaussian_conditioning(case):
    covariance = math.sqrt(1 - case.beta) * case.variance_before  # of the two samples, given the clean one
    mean = case.signal_before * case.clean + covariance / case.variance * (case.noisy - case.signal * case.clean)
    variance = case.variance_before - covariance**2 / case.variance
    found = gaussian.posterior(SCHEDULE, case.clean, case.noisy, case.t)
    assert_near(found.mean, mean)
    assert found.variance.flatten().tolist() == pytest.approx([variance] * 5, rel=1e-3)


def test_reverse_step_is_equation_4_plus_noise_at_the_standard_deviation(case):
    predicted = case.other
    mean = (case.noisy - case.beta / math.sqrt(case.variance) * predicted) / math.sqrt(1 - case.beta)
    deviation = math.sqrt(case.variance_before / case.variance * case.beta)
    estimate = gaussian.clean_from_noise(SCHEDULE, case.noisy, case.t, predicted)
    assert_near(
        gaussian.reverse_step(SCHEDULE, estimate, case.noisy, case.t, case.noise), mean + deviation * case.noise
    )


@pytest.mark.parametrize("shape", [(3,), (3, 3), (3, 3, 3)])
@pytest.mark.parametrize(
    "formula",
    [gaussian.add_noise, gaussian.velocity, gaussian.clean_from_noise, gaussian.clean_from_velocity],
)
def test_each_row_uses_its_own_step(formula, shape):
    data, noise = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))
    t = torch.tensor([999, 0, 300])
    alone = torch.cat([formula(SCHEDULE, data[[row]], t[[row]], noise[[row]]) for row in range(3)])
    assert_near(formula(SCHEDULE, data, t, noise), alone)


def test_gradients_pass_through_the_clean_estimate(case):
    v = case.other.requires_grad_()
    gaussian.clean_from_velocity(SCHEDULE, case.noisy, case.t, v).sum().backward()
    assert_near(v.grad, torch.full_like(v, -math.sqrt(case.variance)))
