import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from cycle_repr.diffusion import masking, multinomial
from cycle_repr.diffusion.schedules import cosine_schedule, linear_schedule

schedules = st.sampled_from([cosine_schedule(7), linear_schedule(7, 1e-5, 0.02), linear_schedule(7, 0.1, 0.9)])


def matrices(schedule, size, t):
    """One step's transitions and those of all the steps before it, as [from, to]."""
    single = [(1 - beta) * torch.eye(size).double() + beta / size for beta in schedule.beta.double()]
    before = torch.eye(size).double()
    for matrix in single[:t]:
        before = before @ matrix
    return single[t], before


@given(schedules, st.integers(1, 6), st.integers(0, 6), st.integers(0, 100))
def test_posterior_and_loss_agree_with_brute_force(schedule, size, t, seed):
    belief = torch.randn(size, generator=torch.Generator().manual_seed(seed)).softmax(0)
    clean, noisy = seed % size, seed // 7 % size
    step, before = matrices(schedule, size, t)
    each = before * step[:, noisy] / (before @ step)[:, noisy, None]  # [clean, previous]
    guess, rows = belief.double() @ each, [torch.tensor([value]) for value in (clean, noisy, t)]
    assert_close(multinomial.posterior(schedule, belief[None], *rows[1:])[0], guess.float(), atol=1e-4, rtol=1e-3)
    divergence = torch.xlogy(each[clean], each[clean] / guess).sum().float()
    assert_close(multinomial.variational_loss(schedule, belief[None], *rows)[0], 7 * divergence, atol=1e-3, rtol=1e-3)


def test_a_category_without_a_chance_is_never_drawn():
    chances, noise = torch.tensor([[0.0, 0.3, 0.0, 0.9, 0.0]]), torch.tensor([0.0, 0.5, 0.8, 1 - 2**-24])
    assert multinomial.draw(chances, noise).tolist() == [3, 3, 1, 1]


@given(schedules, st.integers(1, 20))
def test_values_appear_where_the_forward_process_hid_them(schedule, columns):
    generator = torch.Generator().manual_seed(0)
    order, shift = torch.rand(4_000, columns, generator=generator), torch.rand(4_000, 1, generator=generator)
    at = masking.appearance_steps(schedule, order, shift)
    assert 0 <= at.min() <= at.max() <= 6
    for step in range(6):
        assert abs((at[:, 0] > step).float().mean() - schedule.alpha_bar[step]) < 0.03


@given(schedules, st.integers(1, 6), st.integers(0, 6))
def test_noisy_chances_are_the_single_steps_composed(schedule, size, t):
    step, before = matrices(schedule, size, t)
    chances = multinomial.noisy_chances(schedule, torch.arange(size), torch.full((size,), t), size)
    assert_close(chances, (before @ step).float())
