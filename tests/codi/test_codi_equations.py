"""The public chapters' losses and sampler, against numbers worked out by hand."""

from math import exp, log, sqrt

import pytest
import torch
from torch import nn, tensor

from cycle_repr import InputError
from cycle_repr.codi.coevolution import (
    CategoryDiffusion,
    MixedRows,
    NumberDiffusion,
    add_noise,
    category_loss,
    noise_loss,
)
from cycle_repr.codi.contrastive import training_losses, triplet_loss, with_negative_condition
from cycle_repr.codi.sampling import sample
from cycle_repr.diffusion.schedules import Schedule

HALVING = Schedule(tensor([0.5, 0.5]))  # half of the signal is left after the first step, and a quarter after both


class Scripted(nn.Module):
    """A network that answers by a formula, and keeps what it was shown."""

    def __init__(self, answer):
        super().__init__()
        self.answer, self.seen = answer, []

    def forward(self, noisy, t):
        self.seen.append((noisy.numbers.tolist(), noisy.categories.tolist(), t.tolist()))
        return self.answer(noisy)


def scripted_models(schedule):
    """The predicted noise is the noisy level. Level 1 has probability 0.8 if the noisy number is positive, or 0.4."""
    numbers = Scripted(lambda rows: rows.categories.float())
    categories = Scripted(lambda rows: torch.where(rows.numbers > 0, tensor([0.2, 0.8]), tensor([0.6, 0.4])).log())
    return {
        "numbers": NumberDiffusion(schedule, 1, [2], network=numbers),
        "categories": CategoryDiffusion(schedule, 1, [2], network=categories),
    }


def test_the_noise_loss_by_hand():
    predicted, noise = tensor([[0.5, 0.0], [3.0, 1.0], [2.0, -1.0]]), tensor([[1.0, -2.0], [0.0, 5.0], [2.0, -1.0]])
    assert noise_loss(predicted, noise).tolist() == [(0.25 + 4) / 2, (9 + 16) / 2, 0]


def test_the_categorical_kl_by_hand():
    # One step keeps a level with probability 3/4. So if the second step shows level 0, the first had level 0 with
    # odds of 3/4 * 3/4 to 1/4 * 1/4 when the clean level is 0, and of 1/4 * 3/4 to 3/4 * 1/4 when it is 1.
    guess = 0.75 * 0.9 + 0.25 * 0.5
    clean_is_0 = 0.9 * log(0.9 / guess) + 0.1 * log(0.1 / (1 - guess))
    clean_is_1 = 0.5 * log(0.5 / guess) + 0.5 * log(0.5 / (1 - guess))
    predicted, clean = [tensor([[0.75, 0.25]] * 3)] * 2, tensor([[0, 0], [0, 1], [0, 1]])
    losses = category_loss(HALVING, predicted, clean, torch.zeros_like(clean), tensor([1, 1, 0]))
    by_hand = [clean_is_0 + clean_is_0, clean_is_0 + clean_is_1, -log(0.75) - log(0.25)]
    assert losses.tolist() == pytest.approx([2 * loss / 4 for loss in by_hand], rel=1e-4)  # T over columns × levels


def test_the_triplet_loss_by_hand():
    to_positive, to_negative = tensor([1.0, 1.0, 1.0, 3.0]), tensor([4.0, 1.5, 1.0, 1.0])
    assert triplet_loss(to_positive, to_negative, 1.0).tolist() == [0, 0.5, 1, 3]
    assert triplet_loss(to_positive, to_negative, 0.25).tolist() == [0, 0, 0.25, 2.25]


def distance(right):
    """The cross-entropy of two levels, when their probabilities are taken for logits."""
    return log(exp(right) + exp(1 - right)) - right


def test_a_negative_condition_is_noised_to_the_step_of_the_row_that_gets_it():
    models, t = scripted_models(Schedule(tensor([0.36, 0.75]))), tensor([0, 1])  # signal is scaled by 0.8, then 0.4
    clean = MixedRows(tensor([[1.0], [-2.0]]), tensor([[1], [0]]))
    training_losses(models, clean, t, MixedRows(torch.zeros(2, 1), torch.full((2, 1), 0.5)))
    _, (numbers, _, _) = models["categories"].network.seen
    assert numbers == [[pytest.approx(0.8 * -2)], [pytest.approx(0.4 * 1)]]


def test_the_four_losses_of_two_rows_by_hand():
    models, t = scripted_models(Schedule(tensor([0.36]))), tensor([0, 0])  # signal is scaled by 0.8, and noise by 0.6
    clean = MixedRows(tensor([[1.0], [-1.0]]), tensor([[1], [0]]))
    noise = MixedRows(tensor([[0.75], [-1.0]]), tensor([[0.5], [0.5]]))
    noisy = add_noise(models, clean, t, noise)
    assert noisy.numbers[:, 0].tolist() == pytest.approx([0.8 + 0.45, -0.8 - 0.6])
    assert noisy.categories.tolist() == [[1], [0]]

    # The predicted noise is 1 and 0, or 0 and 1 with the conditions swapped.
    # An estimate of the number is off by 0.6 / 0.8 of that prediction's error.
    by_hand = {
        "numbers": [0.25**2, 1],
        "numbers_triplet": [0.75 * (0.25 - 0.75) + 1, 0.75 * (1 - 2) + 1],
        "categories": [-log(0.8) / 2, -log(0.6) / 2],
        "categories_triplet": [distance(0.8) - distance(0.4) + 1, distance(0.6) - distance(0.2) + 1],
    }
    losses = training_losses(models, clean, t, noise)
    assert {name: loss.tolist() for name, loss in losses.items()} == {
        name: pytest.approx(values, abs=1e-5) for name, values in by_hand.items()
    }
    assert list(training_losses(models, clean, t, noise, margin=None)) == ["numbers", "categories"]


def test_both_halves_step_from_the_same_rows():
    models, start = scripted_models(HALVING), MixedRows(torch.linspace(-2, 2, 50)[:, None], torch.ones(50, 1).long())
    rows = sample(models, start, torch.Generator().manual_seed(0))
    first, second = models["numbers"].network.seen
    assert models["categories"].network.seen == [first, second]
    assert first == (start.numbers.tolist(), start.categories.tolist(), [1] * 50)
    assert (second[0] != first[0], second[1] != first[1], second[2]) == (True, True, [0] * 50)
    # The last step adds no noise. It solves the forward equation with the level as the predicted noise, and clips.
    torch.testing.assert_close(rows.numbers, (tensor(second[0]) * sqrt(2) - tensor(second[1])).clamp(-5, 5))


def test_mistakes_with_plain_tensors_name_their_cause():
    rows = MixedRows(torch.zeros(2, 1), torch.zeros(2, 1).long())
    with pytest.raises(InputError, match="noise must have the rows' shapes"):
        add_noise(scripted_models(HALVING), rows, tensor([0, 0]), rows._replace(numbers=torch.zeros(1, 1)))
    with pytest.raises(InputError, match="'numbers' or 'categories', not 'number'"):
        with_negative_condition(rows, "number")
