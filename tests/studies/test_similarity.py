"""Table 4: its correlations, its seeds and its text models."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata, spearmanr

from cycle_repr import InputError, reproduce
from cycle_repr._baselines.rivals import FixedVectors
from cycle_repr._datasets.public import TEXT_MODELS, NeedsDownload
from cycle_repr._studies import similarity
from cycle_repr._studies.cycle_protocol import EncoderSetup, simulated_task
from cycle_repr._studies.harness import SCALES, findings_of
from cycle_repr._studies.pages import THIS, Runs

MINILM, MPNET, E5 = TEXT_MODELS
TEXTS = np.tile([["a", "b"], ["a", "a"]], (1, 20, 1, 1))  # (sources, draws, pairs, 2)
BRIEF = replace(SCALES["cpu"], max_steps=1, sizes=(16,), pairs=60, resamples=20)


@pytest.fixture(scope="module")
def task():
    return simulated_task(300)


@pytest.fixture
def embedded(monkeypatch):
    """Stands a bag of characters in for each text model but mpnet, and keeps the texts that each was given."""
    given = {}

    class Characters:
        def __init__(self, name, download):
            if name in (MPNET, "a typo"):
                raise NeedsDownload("It isn't here.")
            self.seen = given.setdefault(name, [])

        def encode(self, texts, **_):
            self.seen += texts
            return np.array([np.bincount(list(text.encode()), minlength=256) for text in texts], np.float32)

    for module in ("running", "similarity"):
        monkeypatch.setattr(f"cycle_repr._studies.{module}.load_text_model", Characters)
    return given


def test_the_correlation_agrees_with_scipy_and_with_the_inverse_of_the_correlation_matrix():
    rng = np.random.default_rng(0)
    groups = rng.integers(5, size=300)
    x = (rng.normal(size=(300, 3)) + groups[:, None]).round()  # with ties
    y = x[:, 0] + rng.normal(size=300) + groups**2
    np.testing.assert_allclose(similarity._partial_spearman(x, y, 0 * groups), spearmanr(x, y).statistic[:3, 3])
    for i, value in enumerate(similarity._partial_spearman(x, y, groups)):
        inverse = np.linalg.inv(np.corrcoef([rankdata(x[:, i]), rankdata(y), *(groups == g for g in range(4))]))
        assert value == pytest.approx(-inverse[0, 1] / np.sqrt(inverse[0, 0] * inverse[1, 1]))


def test_the_partial_correlation_ignores_any_effect_of_the_two_lengths():
    rng = np.random.default_rng(0)
    lengths, meaning = np.sort(rng.integers(2, 8, (4_000, 2))), rng.normal(size=4_000)
    size, balance = np.sqrt(lengths.prod(1)), lengths[:, 0] / lengths[:, 1]  # the product doesn't show the balance
    methods = np.c_[size, balance + rng.normal(0, 0.05, 4_000), np.ones(4_000), meaning]
    scores = similarity._correlations(methods, (size + 4 * balance + meaning).reshape(20, 200), lengths).mean(2)
    seen = np.array([[1, 0], [1, 0], [0, 0], [1, 1]], bool)
    assert scores[seen].min() > 0.3
    assert np.abs(scores[~seen]).max() < 0.05


def test_centring_subtracts_the_mean_row_and_leaves_the_model_alone(task):
    model = FixedVectors(dim=8).fit(task.pretrain, progress=False)
    matrix = model.objective_.transformation.weight.numpy().copy()
    codes = model.vocabulary_.tokens.to_frame(index=False)[:3].assign(subject=0, time=task.events["time"].iloc[0])
    for encoder, rows in [(similarity._centred(model), matrix - matrix.mean(0)), (model, matrix)]:
        total = rows[:3].sum(0)
        np.testing.assert_allclose(encoder.transform(codes).iloc[0], 8**0.5 * total / np.linalg.norm(total), atol=1e-5)


def test_the_seeds_spread_is_in_the_intervals_and_the_mean_over_the_sizes_decides():
    scores = {}
    for size, seeds in {40: [0.2, 0.25, 0.3, 0.4, 0.45], 400: [0.5] * 5}.items():
        scores |= {similarity._Job("Algorithm 1", size, seed): value for seed, value in enumerate(seeds)}
        scores |= {similarity._Job(name, size): 0.3 for name in similarity._BERT}
    fits = {job: {"failure": "Collapsed." * (job == ("Algorithm 1", 40, 3))} for job in scores}
    equal_draws = np.array(list(scores.values()))[:, None, None] * np.ones((2, 20))
    tables = similarity._summarise(fits, equal_draws, "made up", 200)
    small = tables["scores"].iloc[0]
    assert small[["spearman", "worst_seed", "best_seed", "failure"]].tolist() == [0.32, 0.2, 0.45, "Collapsed."]
    assert small["low"] < 0.28 < 0.36 < small["high"]
    plain, partial = findings_of(similarity.CLAIMS[0], tables)
    assert (plain.measure, plain.gain, plain.verdict) == ("made up, plain", pytest.approx(0.11), "holds")
    assert plain.printed == pytest.approx((4 + 4 + 5 + 4 + 3 + 5 + 5 + 6) / 800)  # its lead over Out-ConAu at each size
    assert np.isnan(partial.printed)
    (at_400,) = findings_of(similarity.CLAIMS[1], tables)
    assert (at_400.gain, at_400.printed) == (0, pytest.approx(0.36 - 0.15))


def test_a_text_is_embedded_once_by_each_model_with_its_prefix(task, tmp_path, embedded, caplog):
    setup = EncoderSetup(replace(task, folder=tmp_path), SCALES["cpu"], tmp_path)
    for _ in range(2):
        found = similarity._text_similarities(setup, TEXTS)
    assert embedded == {MINILM: ["a", "b"], E5: ["query: a", "query: b"]}
    assert {model: cosines.shape for model, cosines in found.items()} == {MINILM: (1, 20, 2), E5: (1, 8, 2)}
    assert (found[MINILM] == [0, 1]).all()
    assert f"runs without {MPNET}" in caplog.text


def test_the_quick_scale_or_a_named_model_has_one_text_model_which_must_load(task, tmp_path, embedded):
    setup = EncoderSetup(replace(task, folder=tmp_path), SCALES["cpu"], tmp_path)
    assert list(similarity._text_similarities(replace(setup, scale=SCALES["quick"]), TEXTS)) == [MINILM]
    assert list(similarity._text_similarities(replace(setup, text_model=E5), TEXTS)) == [E5]
    with pytest.raises(InputError, match="isn't here"):
        similarity._text_similarities(replace(setup, text_model="a typo"), TEXTS)


def test_simulated_codes_need_no_text_model_and_fixed_vectors_have_five_seeds(task, tmp_path, embedded):
    results = similarity.run(EncoderSetup(task, BRIEF, tmp_path))
    assert not embedded
    assert set(pd.concat(results.values())["text_model"]) == {similarity.STAND_IN}
    scores = results["scores"].set_index("features")
    assert scores.loc["exact overlap", "partial"] > 0.2
    assert scores.loc["length alone", "partial"] == 0
    assert scores["seeds"].tolist() == [1] * 4 + [5] * 4 + [1] * 2
    assert scores.loc["Algorithm 1", "worst_seed"] < scores.loc["Algorithm 1", "best_seed"]
    assert scores.loc["Algorithm 1", "spearman"] != scores.loc["Algorithm 1, centred", "spearman"]
    assert Runs({"scores": scores.assign(data="simulated", scale="cpu")}, {}).describe(THIS).endswith("1 or 5 seeds")


def test_a_named_text_model_reads_a_named_file_of_titles(mimic, tmp_path, monkeypatch, embedded):
    monkeypatch.setitem(SCALES, "quick", replace(BRIEF, seeds=1))
    titles = pd.read_csv(mimic / "iv" / "hosp" / "d_icd_diagnoses.csv.gz", dtype=str)
    titles.assign(long_title="Own " + titles["icd_code"]).to_csv(own := tmp_path / "titles.csv", index=False)
    results = reproduce(
        "similarity", data=mimic / "iv", scale="quick", out=tmp_path, text_model="mine", descriptions=own
    )
    assert set(results["similarity"]["scores"]["text_model"]) == set(embedded) == {"mine"}
    assert {text[:4] for text in embedded["mine"]} == {"Own "}
