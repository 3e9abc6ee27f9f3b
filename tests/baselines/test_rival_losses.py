"""Each rival's loss against the same quantity worked out one example at a time."""

import math

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional as F

from cycle_repr._baselines.rivals import (
    DiffusionAutoencoder,
    DisentangledGuidance,
    _code_offset,
    _discrepancy,
    _round_trip,
)
from cycle_repr._baselines.self_supervised import BertEncoder, TabularEncoder, _as_words, _attend, _corrupt, _mask_words
from cycle_repr._encoder.estimator import prepare
from cycle_repr._encoder.networks import choose_settings
from cycle_repr._encoder.objective import draw_step
from cycle_repr._events.events import check_events
from cycle_repr._sequences.histories import HistoryExamples, find_pasts, list_cuts
from cycle_repr._sequences.ragged import spans
from cycle_repr.cycle.diffusion import draw_noise
from cycle_repr.cycle.training import probabilistic_embedding
from cycle_repr.cycle.transformation import visit_vectors

HISTORIES = [["ab", "bcd", "a"], ["e"], ["cde", "fa"], ["f", "b", "ce", "d"]]  # a letter is a code, a word a visit
EVENTS = check_events(
    pd.DataFrame(
        [(s, t, code) for s, visits in enumerate(HISTORIES) for t, visit in enumerate(visits) for code in visit],
        columns=["subject", "time", "code"],
    )
)
SMALL = {"width": 8, "visit_dim": 6}


def seeded(seed=3):
    return torch.Generator().manual_seed(seed)


def ready(rival):
    """The rival's objective with random weights throughout, the batch of all histories, and their tokens."""
    objective = rival.set_params(max_steps=0, dim=4).fit(EVENTS).objective_.requires_grad_(False)
    generator = seeded(0)
    for parameter in objective.parameters():
        parameter.add_(0.3 * torch.randn(parameter.shape, generator=generator))
    histories = find_pasts(EVENTS, rival.vocabulary_).histories
    batch = HistoryExamples(histories, list_cuts(histories, False), rival.settings_.caps).batch(torch.arange(4))
    number = {code: i for i, (_, code) in enumerate(rival.vocabulary_.tokens)}
    return objective, batch, [[sorted(number[code] for code in visit) for visit in visits] for visits in HISTORIES]


def close(values, expected):
    torch.testing.assert_close(values, torch.tensor([float(value) for value in expected]), rtol=1e-4, atol=1e-4)


def counts_table(tokens):
    return torch.tensor([[math.log1p(sum(token in visit for visit in h)) for token in range(7)] for h in tokens])


def cross_entropy(logits, present):
    return -sum(math.log(p if code in present else 1 - p) for code, p in enumerate(logits.double().sigmoid()))


def test_scarf():
    objective, batch, tokens = ready(TabularEncoder("scarf", settings={"width": 8}))
    table = counts_table(tokens)
    clean, damaged = (objective.head(objective.encoder(x)) for x in (table, _corrupt(table, 0.6, seeded())))
    odds = [[math.exp(a @ b / a.norm() / b.norm()) for b in damaged] for a in clean]
    close(objective(batch, seeded())["contrast"], [-math.log(row[i] / sum(row)) for i, row in enumerate(odds)])


def test_switchtab():
    objective, batch, tokens = ready(TabularEncoder("switchtab", settings={"width": 8}))
    table, losses = counts_table(tokens), objective(batch, seeded())
    parts = objective.project(objective.encoder(_corrupt(table, 0.3, seeded()))).sigmoid() - 0.5
    for name, donor in {"recovered": [0, 1, 2, 3], "switched": [3, 0, 1, 2]}.items():
        rebuilt = [objective.decoder(torch.cat([parts[j, :4], parts[i, 4:]])) for i, j in enumerate(donor)]
        close(losses[name], [math.dist(a, b) ** 2 for a, b in zip(rebuilt, table, strict=True)])


def test_recontab_on_indices():
    objective, batch, _ = ready(TabularEncoder("recontab", columns="indices", settings={"width": 8, "max_codes": 3}))
    table, weight = objective.columns(batch), objective.importance
    assert (table > 0).view(4, 4, 3).sum(2).tolist() == [[2, 3, 1, 0], [1, 0, 0, 0], [3, 2, 0, 0], [1, 1, 2, 1]]
    rebuilt = [objective.decoder(objective.encoder(weight * row)) for row in _corrupt(table, 0.3, seeded())]
    losses = objective(batch, seeded())
    close(losses["recovered"], [math.dist(a, b) ** 2 for a, b in zip(rebuilt, table, strict=True)])
    close(losses["norm"], [math.hypot(*weight)])
    assert objective.updates()[0].losses == {"recovered": 1, "norm": 0.01}


def test_attention_equals_a_softmax_over_each_words_group():
    sizes = [3, 0, 9, 1, 17]
    rows, inputs = spans(torch.zeros(5).long(), torch.tensor(sizes)), torch.randn(30, 3, 2, 4, generator=seeded())
    group, asked = torch.randint(2, (2, 30), generator=seeded())
    asked[12] = 1 - group[12]  # the lone word asks for a group that its history lacks
    result = _attend(inputs, rows, group, asked).view(30, 2, 4)
    for word in range(30):
        others = inputs[(rows.owner == rows.owner[word]) & (group == asked[word])]
        for head in range(2):
            weights = (others[:, 1, head] @ inputs[word, 0, head] / 2).softmax(0)
            close(result[word, head], weights @ others[:, 2, head])


def alone(bert, x, position):
    """BERT's body on one sentence."""
    x, nothing = x + bert.position[position], torch.zeros(len(x)).long()
    for layer in bert.layers:
        x = layer(x, spans(torch.tensor([0]), torch.tensor([len(x)])), nothing, nothing)
    return bert.widen(x)


def sentences(tokens):
    """Each history's tokens and positions, and where its words are in the batch."""
    start = 0
    for history in tokens:
        words = [(token, len(history) - 1 - i) for i, visit in enumerate(history) for token in visit]
        yield *torch.tensor(words).T, slice(start, start := start + len(words))


def test_masked_modelling_and_both_readings():
    bert, batch, tokens = ready(BertEncoder("masked", settings={"width": 8}))
    chosen, blanked, shown = _mask_words(_as_words(batch).tokens.items, 6, seeded(8))
    assert chosen.sum() > blanked.sum() > 0
    expected = []
    for row, (words, position, part) in enumerate(sentences(tokens)):
        x = bert.narrow(bert.table.weight[shown[part]])
        x[blanked[part]] = bert.blank
        chances = (alone(bert, x, position) @ bert.name.weight.T + bert.prior).softmax(1)
        expected += [-math.log(chances[i, word]) for i, word in enumerate(words) if chosen[part][i]]
        close(bert.embed(batch, "embedding")[row], bert.table.weight[words].mean(0))
        close(bert.embed(batch)[row], alone(bert, bert.narrow(bert.table.weight[words]), position).mean(0))
    close(bert(batch, seeded(8))["naming"], expected)


def test_context_autoencoder():
    bert, batch, tokens = ready(BertEncoder("context", settings={"width": 8}))
    words = _as_words(batch)
    hidden = torch.rand(len(words.position), generator=seeded()) < 0.5
    predicted, targets = bert.regress(words, hidden)[0], []
    for sentence, position, part in sentences(tokens):
        if (mine := hidden[part]).any():  # the target is what the encoder makes of the hidden words alone
            targets += alone(bert, bert.narrow(bert.table.weight[sentence[mine]]), position[mine])
    targets = torch.stack(targets)
    targets = (targets - targets.mean(0)) / targets.std(0, correction=0)
    losses, chances = bert(batch, seeded()), (bert.decoder(predicted) + bert.prior).softmax(1)
    close(losses["alignment"], [math.dist(a, b) ** 2 / 4 for a, b in zip(predicted, targets, strict=True)])
    close(
        losses["naming"], [-math.log(row[word]) for row, word in zip(chances, words.tokens.items[hidden], strict=True)]
    )
    assert bert.updates()[0].losses == {"naming": 1, "alignment": 2}

    swapped = words._replace(tokens=words.tokens._replace(items=(words.tokens.items + hidden) % 6))
    torch.testing.assert_close(bert.regress(swapped, hidden)[0], predicted)  # the hidden words don't leak
    assert not bert.requires_grad_().regress(words, hidden)[1].requires_grad


def test_discrepancy():
    z, normal = torch.randn(2, 3, 5, generator=seeded())

    def mean_kernel(x, y):
        return np.mean([math.exp(-(math.dist(a, b) ** 2) / 10) for a in x for b in y])

    close(
        _discrepancy(z, normal).mean()[None],
        [mean_kernel(z, z) + mean_kernel(normal, normal) - 2 * mean_kernel(z, normal)],
    )


@pytest.mark.parametrize("method", ["diffae", "rcond", "infodiffusion"])
@pytest.mark.parametrize(
    ("embeddings", "decode"), [("shared", "embedding"), ("independent", "embedding"), ("shared", "denoised")]
)
def test_diffusion_autoencoders(method, embeddings, decode):
    model, batch, tokens = ready(DiffusionAutoencoder(method, embeddings=embeddings, decode=decode, settings=SMALL))
    visits, generator = [visit for history in tokens for visit in history], seeded()
    tables = [model.encoder.transformation, model.target or model.encoder.transformation]
    condition, clean = (6**0.5 * F.normalize(torch.stack([t.weight[visit].sum(0) for visit in visits])) for t in tables)
    assert torch.equal(condition, clean) == (embeddings == "shared")
    noise, z, owner = (
        draw_noise(model.schedule, batch, clean, generator),
        model.encoder(condition, batch),
        batch.rows.owner,
    )
    signal = (1 - torch.linspace(1e-4, 0.02, 1000)).cumprod(0)[noise.t[owner], None]
    noisy = signal.sqrt() * clean + (1 - signal).sqrt() * noise.noise
    v = model.denoiser(noisy, noise.t, z, batch)
    error = ((1 - signal).sqrt() * noisy + signal.sqrt() * v - noise.noise).square().mean(1)
    named = [signal.sqrt() * noisy - (1 - signal).sqrt() * v if decode == "denoised" else clean, condition]
    naming = sum(
        torch.tensor(
            [cross_entropy(head.table.weight @ x + head.bias, visit) for x, visit in zip(vectors, visits, strict=True)]
        )
        for head, vectors in zip(model.heads, named, strict=False)
    )
    losses = model(batch, seeded())
    close(losses["diffusion"], [error[owner == row].mean() for row in range(4)])
    close(losses["tokens"], [naming[owner == row].mean() for row in range(4)])
    penalty = {"diffae": {}, "rcond": {"l1": 1e-5}, "infodiffusion": {"mmd": 0.1}}[method]
    assert model.updates()[0].losses == {"diffusion": 1, "tokens": 1, **penalty}
    if method == "rcond":
        close(losses["l1"], [sum(map(abs, row)) for row in z])
    if method == "infodiffusion":
        _code_offset(batch, generator)
        close(losses["mmd"], _discrepancy(z, torch.randn(4, 4, generator=generator)))


def test_with_shared_embeddings_a_draw_is_the_cycles_round_trip():
    model, batch, _ = ready(DiffusionAutoencoder(settings=SMALL))
    z = model.embed(batch)
    clean = visit_vectors(model.encoder.transformation.weight, batch)
    noisy = draw_noise(model.schedule, batch, clean, seeded(), levels=246)
    ours = probabilistic_embedding(model.encoder, model.denoiser, noisy, z)
    torch.testing.assert_close(_round_trip(model, noisy, clean, z), ours)


def test_disentangled_guidance():
    model, batch, tokens = ready(DisentangledGuidance(settings={**SMALL, "transformation_epochs": 0}))
    settings = {**SMALL, "transformation_epochs": 0, "cycle": False, "dim": 4}
    paper = prepare(EVENTS, None, choose_settings("paper", settings), random_state=0)
    paper.objective.nets.load_state_dict(model.nets.state_dict())
    whole = paper.examples.batch(torch.arange(4), None)
    denoiser, z, t = model.nets.denoiser, model.embed(batch), draw_step(whole, model.settings, 1000, seeded()).t
    expected = []
    for row, history in enumerate(tokens):
        scale, shift = denoiser.condition(torch.cat([z[row], denoiser._time(t)[row]])).chunk(2)
        x = F.layer_norm(denoiser.read.bias + denoiser.position[: len(history)], (8,))  # zeros leave the bias
        hidden = denoiser.body[0](x * (1 + scale) + shift).mean(0)
        expected.append(cross_entropy(model.head.table.weight @ hidden + model.head.bias, set().union(*history)))
    losses = model(batch, seeded())
    close(losses.pop("guidance"), expected)
    torch.testing.assert_close(losses, paper.objective(whole, seeded()))  # the rest is the model without the cycle
    assert list(losses) == ["diffusion", "spelling"]
