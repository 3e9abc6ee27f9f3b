"""The promises of `evaluate` and of its report, with small encoders made for the purpose."""

import json
from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.metrics import average_precision_score, roc_auc_score

from cycle_repr._baselines.counts import CodeCounts
from cycle_repr._evaluation.prediction import evaluate
from cycle_repr._events.cohorts import build_cohort
from cycle_repr.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:The test cases come from only")

OUTCOME = "=<script>alert(1)</script>"


class Parity(BaseEstimator):
    """Knows what the codes don't: whether the subject's number is even. That decides the risk below."""

    def __init__(self, signal=1.0):
        self.signal = signal

    def fit(self, events, **options):
        self.seen_, self.rows_, self.options_ = pd.Index(events["subject"].unique()), len(events), options
        return self

    def transform(self, events, *, at):
        number = at["subject"].str[1:].astype(int).to_numpy()
        return np.column_stack([self.signal * (number % 2), np.sin(number)])

    def sample(self, events, *, draws, at, random_state):
        self.drawn_for_ = at
        index = pd.MultiIndex.from_product([range(len(at)), range(draws)], names=["row", "draw"])
        return pd.DataFrame(self.transform(events, at=at).repeat(draws, axis=0), index=index)


class Unfittable(Parity):
    def fit(self, events):
        raise AssertionError("bad input must be refused before the encoder is fitted")


def histories(size, risk):
    rng = np.random.default_rng(0)
    number = np.repeat(np.arange(size), rng.geometric(rng.uniform(0.15, 0.6, size)))
    events = pd.DataFrame({"subject": [f"={one}" for one in number], "code": rng.choice(list("abcd"), len(number))})
    events["time"] = events.groupby("subject").cumcount()
    events.loc[rng.random(len(number)) < np.array(risk)[number % 2], "code"] = OUTCOME
    return events


def quickly(events, cohort, encoder, **options):
    return evaluate(events, cohort, encoder, **{"resamples": 100, "label_counts": [], **options})


def auroc(report, features):
    return report.scores.query("features == @features and metric == 'auroc'").iloc[0]


@pytest.fixture(scope="module")
def events():
    return histories(900, risk=[0.3, 0.02])


@pytest.fixture(scope="module")
def cohort(events):
    return build_cohort(events, [OUTCOME])


@pytest.fixture(scope="module")
def report(events, cohort):
    return quickly(events, cohort, Parity(), label_counts=[8, 10**6], test_controls=200, fit_params={"quiet": True})


def test_an_informative_embedding_beats_the_baselines_on_the_same_rows(report):
    assert report.verdict.startswith("The embedding beats")
    models = report.predictions.groupby(["features", "classifier"], sort=False)
    assert [" ".join(name) for name, _ in models] == [
        "embedding logistic",
        "history length logistic",
        "counts logistic",
        "summaries trees",
    ]
    assert len({tuple(zip(rows["subject"], rows["prediction_time"], strict=True)) for _, rows in models}) == 1
    scores = report.scores.set_index(["features", "classifier", "metric"])["value"]
    for name, rows in models:
        for metric, function in {"auroc": roc_auc_score, "average_precision": average_precision_score}.items():
            expected = function(rows["label"], rows["score"], sample_weight=rows["weight"])
            assert scores[*name, metric] == pytest.approx(expected)
    both = scores.xs("auroc", level="metric")
    assert report.difference["value"][0] == pytest.approx(both.iloc[0] - both.iloc[1:].max())


def test_the_encoder_learns_from_all_events_of_all_but_the_test_subjects(report, events, cohort):
    seen = report.encoder.seen_
    assert not report.predictions["subject"].isin(seen).any()
    assert report.encoder.rows_ == events["subject"].isin(seen).sum()
    assert len(seen) == pytest.approx(0.7 * 900, abs=40)
    assert not seen.isin(cohort["subject"]).all()
    assert report.encoder.options_ == {"quiet": True}


@pytest.mark.parametrize("as_file", [False, True])
def test_labels_for_the_encoder_lose_their_test_subjects(report, events, cohort, as_file, tmp_path):
    cohort.to_parquet(tmp_path / "labels.parquet")
    fit_params = {"labels": tmp_path / "labels.parquet" if as_file else cohort}
    labelled = quickly(events, cohort, Parity(), fit_params=fit_params)
    expected, columns = cohort[cohort["subject"].isin(report.encoder.seen_)], ["subject", "prediction_time", "label"]
    assert labelled.encoder.options_["labels"][columns].to_numpy().tolist() == expected[columns].to_numpy().tolist()
    assert len(expected) < len(cohort)
    assert as_file or fit_params["labels"] is cohort
    assert any(f"given {len(expected):,} labels" in note for note in labelled.notes)


def test_labels_that_the_encoder_cannot_use_are_not_dropped_in_silence(report, events, cohort):
    of_test_subjects = cohort[~cohort["subject"].isin(report.encoder.seen_)]
    with pytest.raises(InputError, match="name no training subject"):
        quickly(events, cohort, Unfittable(), fit_params={"labels": of_test_subjects})
    with pytest.raises(InputError, match="already fitted, so it can't learn from labels"):
        quickly(events, cohort, report.encoder, fit_params={"labels": cohort})


def test_testing_has_every_case_at_the_natural_prevalence(report, cohort):
    side = cohort[~cohort["subject"].isin(report.encoder.seen_)]
    rows = report.predictions.query("features == 'embedding'")
    assert (rows["label"].sum(), (~rows["label"]).sum()) == (side["label"].sum(), 200)
    assert np.average(rows["label"], weights=rows["weight"]) == pytest.approx(side["label"].mean())
    assert report.scores["prevalence"][0] == pytest.approx(side["label"].mean())


def test_row_order_changes_nothing_and_inputs_are_left_alone(report, events, cohort):
    events, cohort = events.sample(frac=1, random_state=0), cohort.sample(frac=1, random_state=0)
    before, state, encoder = (events.copy(), cohort.copy()), np.random.get_state()[1].copy(), Parity()  # noqa: NPY002
    again = quickly(events, cohort, encoder, test_controls=200)
    pd.testing.assert_frame_equal(again.scores, report.scores)
    pd.testing.assert_frame_equal(again.predictions, report.predictions)
    assert events.equals(before[0])
    assert cohort.equals(before[1])
    assert not hasattr(encoder, "seen_")
    assert np.array_equal(state, np.random.get_state()[1])  # noqa: NPY002


def test_test_labels_choose_nothing(report, events, cohort):
    flipped = cohort.assign(label=cohort["label"] ^ ~cohort["subject"].isin(report.encoder.seen_))
    assert quickly(events, flipped, Parity()).record["models"] == report.record["models"]


def test_nothing_is_found_where_only_the_chance_of_returning_differs():
    events = histories(6_000, risk=[0.1, 0.1])
    report = quickly(events, build_cohort(events, [OUTCOME]), Parity(), train_rows=1_000)
    assert report.scores.query("metric == 'auroc'")["value"].tolist() == pytest.approx([0.5] * 4, abs=0.04)


def test_a_losing_embedding_is_told_so(events):
    cohort = events.query("time == 0").rename(columns={"time": "prediction_time"})
    report = quickly(events, cohort.assign(label=cohort["code"] == "a"), Parity())
    assert "loses to the best baseline, counts" in " ".join(str(report).split())
    assert "your own labels" in report._repr_html_()


def test_a_fitted_encoder_is_tested_only_on_subjects_it_has_not_seen(events, cohort):
    encoder = Parity().fit(events[: len(events) // 2])
    report = quickly(events, cohort, encoder)
    assert report.encoder is encoder
    assert not report.predictions["subject"].isin(encoder.seen_).any()


def test_an_encoder_that_saw_everyone_needs_allow_seen(events, cohort):
    encoder = Parity().fit(events)
    with pytest.raises(InputError, match="nobody is left"):
        quickly(events, cohort, encoder)
    with pytest.warns(UserWarning, match="optimistic"):
        assert "as allow_seen permits" in quickly(events, cohort, encoder, allow_seen=True)._repr_html_()


def test_without_a_record_of_who_was_seen_it_takes_allow_seen_and_the_report_says_so(events, cohort):
    encoder = Parity().fit(events)
    encoder.seen_ = None
    with pytest.raises(InputError, match="no record of whom it was fitted on"):
        quickly(events, cohort, encoder)
    with pytest.warns(UserWarning, match="Overlap was not checked"):
        assert "Overlap was not checked" in str(quickly(events, cohort, encoder, allow_seen=True))


def test_an_own_split_is_followed_less_the_seen_subjects(events, cohort):
    split = pd.Series({f"={one}": "held_out" if one < 100 else "train" for one in range(900)})
    encoder = Parity().fit(events[events["subject"].isin(split.index[:20])])
    with pytest.warns(UserWarning, match="were left out"), pytest.warns(UserWarning, match="fewer than 50"):
        report = quickly(events, cohort, encoder, split=split)
    assert set(report.predictions["subject"]) == set(split.index[20:100]) & set(cohort["subject"])


@pytest.mark.parametrize("augment", ["both", "cases"])
def test_draws_join_the_training_side_only(events, cohort, augment):
    report = quickly(events, cohort, Parity(), draws=3, augment=augment)
    training = report.record["sides"]["training"]
    added = 3 * training["rows" if augment == "both" else "cases"]
    assert [model["training_rows"] for model in report.record["models"][:2]] == [
        training["rows"] + added,
        training["rows"],
    ]
    assert not report.encoder.drawn_for_["subject"].isin(report.predictions["subject"]).any()
    assert report.predictions.groupby(["features", "classifier"]).size().nunique() == 1
    assert auroc(report, "augmented embedding")["value"] > 0.7


def test_the_papers_protocol_and_classifiers_with_a_sparse_encoder(events):
    cohort = build_cohort(events, [OUTCOME], protocol="paper", controls_per_case=1)
    with pytest.warns(UserWarning, match="cuts only the cases"):
        report = quickly(events, cohort, CodeCounts(), classifiers="paper", kernel_rows=50, balance=True)
    assert report.difference["classifier"].nunique() == 5
    assert "at most 50 rows" in str(report)
    natural = np.average(cohort["label"], weights=cohort["sample_weight"])
    assert report.scores["prevalence"][0] == pytest.approx(natural, abs=0.06)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classifiers": "xgboost"}, "Choose from"),
        ({"draws": -1}, "draws must be a whole number from 0 to .*, not -1"),
        ({"augment": "all"}, "augment must be one of .*, not 'all'"),
        ({"random_state": None}, "random_state must be a whole number from 0 to .*, not None"),
        ({"random_state": 2**32}, "random_state must be a whole number from 0 to 4,294,967,295"),
        ({"label_counts": [16, 3]}, "label_counts must be a whole number from 4 to .*, not 3"),
        ({"fit_params": {"labels": [0, 1]}}, "labels in fit_params must be a cohort"),
        ({"split": 30}, "between 0 and 1"),
        ({"split": {"=0": "test"}}, "that the split lacks"),
        ({"split": 1e-6}, "Testing needs cases and controls"),
        ({"split": 1 - 1e-6}, "Training needs cases and controls"),
        ({"encoder": "model/"}, "isn't an encoder"),
        ({"encoder": CodeCounts(), "draws": 2}, "no probabilistic embeddings"),
        ({"encoder": Parity(np.nan)}, "aren't finite"),
        ({"cohort": pd.DataFrame(columns=["subject", "prediction_time", "label"])}, "has 0 and 0"),
    ],
)
def test_bad_input_is_refused(events, cohort, options, message):
    with pytest.raises(InputError, match=message):
        quickly(events, **{"cohort": cohort, "encoder": Unfittable(), **options})


def test_the_label_curve_stops_at_the_labels_there_are(report):
    few = report.curve[~report.curve["all_labels"]]
    assert few.groupby(["features", "cases"]).size().to_dict() == {
        (features, 8): 5 for features in ("embedding", "history length", "counts")
    }
    assert few.groupby("features")["auroc"].mean().idxmax() == "embedding"


def test_plot_has_seven_axes_and_leaves_pyplot_alone(report):
    before = plt.get_fignums()
    assert [axes.has_data() for axes in report.plot().axes] == [True] * 7
    assert plt.get_fignums() == before


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_saved_report_is_whole_and_keeps_users_text_as_text(report, tmp_path):
    page = Page(report.save(tmp_path / "new").read_text(encoding="utf-8"))
    assert "script" not in page.tags
    assert "The data is simulated" not in page.text
    assert [link[:22] for link in page.links] == ["data:image/png;base64," for _ in report.plot().axes]
    for words in (OUTCOME, report.verdict, "subjects who came back", "Censored: no visit inside the window"):
        assert words in page.text
    assert not any(subject in page.text for subject in report.predictions["subject"])
    assert not any("=" in path.read_text() for path in (tmp_path / "new").glob("*.csv"))
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "new/scores.csv"), report.scores)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "new/predictions.parquet"), report.predictions)
    record = json.loads((tmp_path / "new/record.json").read_text(encoding="utf-8"))
    assert record == report.record
    assert (record["versions"]["pandas"], record["encoder"]["parameters"]) == (pd.__version__, {"signal": 1.0})
