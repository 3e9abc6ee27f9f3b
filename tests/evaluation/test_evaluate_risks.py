"""`evaluate` with covariates, values, risk models, alerts and subgroups."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.metrics import brier_score_loss, roc_auc_score

from cycle_repr import CycleEncoder, InputError, RiskModel, evaluate
from cycle_repr._evaluation.classifiers import _FAMILIES
from cycle_repr._evaluation.metrics import Resampling, RiskPrediction, subgroup_scores

pytestmark = pytest.mark.filterwarnings("ignore:The test cases come from only", "ignore:.*unknown to the model")

SIZE, NOW = 1_200, pd.Timestamp("2020-06-01")
QUICK = {"resamples": 100, "label_counts": [], "split": 0.5}
HOSTILE = ["=1+1", "<script>alert(1)</script>", r"$\nosuch{$", "a\x1b[31m\nb", "東京"]
SUBJECTS = np.arange(SIZE)


class Noise(BaseEstimator):
    def fit(self, events, covariates=None):
        self.seen_, self.covariates_ = pd.Index(events["subject"].unique()), covariates
        return self

    def transform(self, events, *, at, covariates=None):
        return np.sin(at[["subject"]].to_numpy() * 1e3)


def labelled(log_odds, **columns):
    label = np.random.default_rng(1).random(SIZE) < expit(np.asarray(log_odds))
    return pd.DataFrame({"subject": SUBJECTS, "prediction_time": NOW, "label": label, **columns})


def values_of(table, **keys):
    return table.set_index(list(keys)).sort_index().loc[tuple(keys.values())].set_index("metric")["value"]


def tiny_model(encoder=None):
    settings = {"members": 2, "learning_rate": 0.03}
    return RiskModel(encoder or CycleEncoder(dim=8, max_steps=1), max_steps=20, settings=settings)


@pytest.fixture(scope="module", autouse=True)
def fewer_settings():
    """Tuning is most of the time that `evaluate` takes, and other tests cover it."""
    with pytest.MonkeyPatch.context() as patch:
        for name, values in {"trees": (30,), "logistic": (1e-5, 0.3)}.items():
            patch.setitem(_FAMILIES, name, _FAMILIES[name]._replace(values=values))
        yield


@pytest.fixture(scope="module")
def events():
    """One visit each, with a code and a test's result."""
    rng = np.random.default_rng(0)
    visits = pd.DataFrame({"subject": SUBJECTS, "time": NOW - pd.to_timedelta(rng.integers(1, 300, SIZE), "D")})
    results = visits.assign(code="test", value=rng.normal(size=SIZE))
    return pd.concat([results, visits.assign(code=rng.choice(list("ab"), SIZE))], ignore_index=True)


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(2)
    wards = rng.choice([*HOSTILE, None], SIZE, p=[0.4, 0.4, 0.06, 0.06, 0.06, 0.02])
    return pd.DataFrame({"subject": SUBJECTS, "age": rng.uniform(20, 90, SIZE), "ward": wards})


@pytest.fixture(scope="module")
def cohort(events, people):
    """The risk follows the test's result, and older subjects stand for more rows."""
    return labelled(2 * events["value"][:SIZE] - 2, sample_weight=1 + (people["age"] > 60))


@pytest.fixture(scope="module")
def options(people):
    chosen = {"subgroups": ["ward", "age"], "alert_rate": 0.1, "train_rows": 250, "test_controls": 300}
    return QUICK | chosen | {"covariates": people.assign(time=NOW), "fit_params": {"progress": False}}


@pytest.fixture(scope="module")
def report(events, cohort, options):
    return evaluate(events, cohort, tiny_model(), **options)


def test_the_history_adds_nothing_where_a_covariate_holds_the_signal(events, people):
    cohort = labelled(10 * (abs(people["age"] - 55) > 25) - 6, age=people["age"])  # which no straight line finds
    report = evaluate(events, cohort, Noise(), covariates=["age"], **QUICK)
    assert report.history_answer == "no"
    assert report.answer != "yes"
    aurocs = report.scores.query("metric == 'auroc'")
    assert len(aurocs) == 6
    assert (aurocs["value"] > 0.95).all()
    assert set(report.encoder.covariates_["subject"].astype(int)) == set(report.encoder.seen_)


def test_the_history_adds_where_a_value_holds_the_signal(report):
    assert report.history_answer == "yes"
    assert values_of(report.scores, features="counts", classifier="logistic")["auroc"] > 0.8
    assert values_of(report.scores, features="risk model", classifier="network")["auroc"] > 0.7
    assert report.scores.query("metric == 'auroc' and features == 'covariates alone'")["value"].max() < 0.6


def test_baselines_know_the_time_since_the_last_visit_and_a_poor_embedding_does_not_hide_it(events, people):
    cohort = labelled(((NOW - events["time"][:SIZE]).dt.days - 200) / 30)
    report = evaluate(events, cohort, Noise(), covariates=people[["subject", "age"]], balance=True, **QUICK)
    assert (report.answer, report.history_answer) == ("no", "yes")
    assert "Does it beat the plain alternatives? No. The embedding loses" in str(report)
    aurocs = report.scores.query("metric == 'auroc' and features in ['counts', 'history length']")
    assert (aurocs["value"] > 0.85).all()
    risks = report.risk_scores.query("metric == 'mean_risk'")["value"]  # though the classes were balanced
    assert risks.tolist() == pytest.approx([cohort["label"].mean()] * 6, abs=0.04)


def test_the_future_and_the_test_subjects_change_nothing_that_is_learned(report, events, cohort, options):
    """Test subjects get later values and covariates that tell their labels, and half get extreme present ones."""
    tested = cohort[~cohort["subject"].astype(str).isin(report.model.seen_)]
    later, odd = tested[["subject"]].assign(time=NOW + pd.Timedelta("1s")), tested["subject"][::2]
    events = events.assign(value=events["value"] + 1e3 * events["subject"].isin(odd))
    events = pd.concat([events, later.assign(code="test", value=9.0 * tested["label"])])
    people = options["covariates"].assign(age=lambda table: table["age"] + 1e3 * table["subject"].isin(odd))
    people = pd.concat([people, later.assign(age=99.0 * tested["label"], ward="later")])
    again = evaluate(events, cohort, tiny_model(), **options | {"covariates": people})
    assert again.record["models"] == report.record["models"]
    same = ~report.predictions["subject"].isin(odd)
    pd.testing.assert_frame_equal(again.predictions[same], report.predictions[same], atol=1e-6)
    assert not np.allclose(again.predictions["risk"][~same], report.predictions["risk"][~same], atol=1e-3)
    assert "later" not in set(again.subgroups["group"])


def test_a_risk_models_own_risks_are_scored_on_unseen_subjects(report, events, people):
    rows = report.predictions.query("features == 'risk model'")
    assert not rows["subject"].astype(str).isin(report.model.seen_).any()
    assert np.allclose(rows["risk"], report.model.predict(events, at=rows, covariates=people))
    assert rows["risk"].equals(rows["score"])
    assert report.encoder is report.model.encoder_
    assert report.verdict.startswith("The risk model")
    assert report.model.training_["rows"] == report.record["sides"]["training"]["rows_used"]
    risks = report.risk_scores.query("metric == 'mean_risk'")["value"]  # though the controls were subsampled
    assert risks.tolist() == pytest.approx([report.scores["prevalence"][0]] * 7, abs=0.05)


@pytest.mark.parametrize("fitted", ["model", "encoder"])
def test_whoever_a_risk_model_or_its_encoder_has_seen_is_not_tested(report, events, cohort, options, fitted):
    model = report.model if fitted == "model" else tiny_model(report.encoder)
    people = options["covariates"].assign(height=SUBJECTS % 7)
    changes = {"random_state": 5, "split": 0.2, "covariates": people, "subgroups": None, "train_rows": 50}
    with pytest.warns(UserWarning, match=r"without the covariates \['height'\]|The test cases come from"):
        again = evaluate(events, cohort, model, **options | changes)
    assert not again.predictions["subject"].astype(str).isin(report.model.seen_).any()
    assert (again.model is model) == (fitted == "model")
    assert again.record["risk_model"]["covariates_unused"] == ["height"] * (fitted == "model")
    assert again.encoder.seen_.equals(report.encoder.seen_)


def alert_shares(rows, rate):
    left, share = rate * rows["weight"].sum(), pd.Series(0.0, rows.index)
    for _, tied in reversed(list(rows.groupby("score"))):
        share[tied.index] = min(1.0, left / tied["weight"].sum())
        if (left := left - tied["weight"].sum()) <= 0:
            return share
    raise AssertionError


def test_brier_and_alerts_agree_with_scikit_learn_and_a_loop(report):
    for (features, classifier), rows in report.predictions.groupby(["features", "classifier"]):
        label, weight, alert = rows["label"], rows["weight"], alert_shares(rows, 0.1)
        expected = {
            "brier": brier_score_loss(label, rows["risk"], sample_weight=weight),
            "mean_risk": np.average(rows["risk"], weights=weight),
            "sensitivity": np.average(alert, weights=weight * label),
            "precision": np.average(label, weights=weight * alert),
        }
        assert dict(values_of(report.risk_scores, features=features, classifier=classifier)) == pytest.approx(expected)
        bins = report.calibration.query("features == @features and classifier == @classifier")
        assert bins["share"] @ bins["predicted"] == pytest.approx(expected["mean_risk"])
        assert bins["share"] @ bins["observed"] == pytest.approx(np.average(label, weights=weight))


def test_subgroups_keep_their_weights_and_small_ones_are_counted_but_not_scored(report, people):
    rows = report.predictions.query("features == 'risk model'").merge(people)
    group = rows.assign(alert=alert_shares(rows, 0.1))[rows["ward"] == HOSTILE[0]]
    label, weight, scores = (
        group["label"],
        group["weight"],
        values_of(report.subgroups, group=HOSTILE[0], column="ward"),
    )
    assert scores["auroc"] == pytest.approx(roc_auc_score(label, group["score"], sample_weight=weight))
    assert scores["brier"] == pytest.approx(brier_score_loss(label, group["risk"], sample_weight=weight))
    assert scores["sensitivity"] == pytest.approx(np.average(group["alert"], weights=weight * label))
    groups = report.subgroups.query("metric == 'auroc'")
    assert groups.groupby("column")["rows"].sum().tolist() == [len(rows)] * 2
    assert groups["value"].isna().equals(groups["cases"] < 10)
    assert groups["value"].isna().any()


def test_the_text_figure_and_page_open_with_the_answer_and_keep_names_as_text(report, tmp_path):
    word, figure = report.answer.capitalize(), report.plot()
    _, quality, comparison, *_ = (" ".join(paragraph.split()) for paragraph in str(report).split("\n\n"))
    assert quality.startswith("How well does the risk model predict? With an alert on the 10% of rows")
    assert comparison.startswith(f"Does it beat the plain alternatives? {word}. ")
    assert "\x1b" not in str(report)
    assert figure.get_suptitle().endswith(f"Does it beat the plain alternatives? {word}.")
    assert len(figure.axes) == 9
    assert [axes.get_title("left") for axes in report.plot(panels=["calibration"]).axes] == ["Calibration"]
    with pytest.raises(InputError, match="panels must be one of"):
        report.plot(panels=["pie"])

    page = report.save(tmp_path).read_text(encoding="utf-8")
    assert "<script" not in page
    assert all(name in page for name in ("ward: &lt;script&gt;alert(1)", "ward: =1+1", "東京", HOSTILE[2]))
    assert not any("=" in path.read_text() for path in tmp_path.glob("*.csv"))
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "subgroups.parquet"), report.subgroups)
    for name in ("risk_scores", "calibration", "history_gain", "against", "periods"):
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / f"{name}.csv"), getattr(report, name))


@pytest.mark.parametrize(
    ("cases", "seen", "answer", "words"),
    [
        (50, 0, "yes", "Yes. The risk"),
        (9, 0, "can't tell", "Too few"),
        (50, 7, "can't tell", "fitted on 7"),
        (50, None, "yes", "only if the model never saw"),
    ],
)
def test_a_win_that_cannot_be_trusted_is_no_plain_yes(report, cases, seen, answer, words):
    sides = report.record["sides"] | {"test": report.record["sides"]["test"] | {"subjects_with_cases": cases}}
    record = report.record | {"sides": sides, "overlap": {"test_subjects_seen": seen, "subjects_left_out": 0}}
    won = replace(report, record=record, difference=report.difference.assign(value=0.02, low=0.01, high=0.03))
    assert won.answer == answer
    assert words in " ".join(str(won).split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alert_rate": 5}, "alert_rate=5 isn't a share"),
        ({"alert_rate": "5%"}, "isn't a share"),
        ({"covariates": ["age"]}, "no covariate column 'age'"),
        ({"covariates": pd.DataFrame({"subject": SUBJECTS, "age": 1})}, "each is constant"),
        ({"covariates": pd.DataFrame({"subject": [1, 1], "age": [1, 2]})}, "repeat a subject"),
        ({"baselines": ["saps"]}, "'saps' isn't a column of the cohort"),
        ({"baselines": {"SAPS": [1, 2]}}, "one score for each of the cohort's 1,200 rows"),
        ({"baselines": {"SAPS": pd.Series(SUBJECTS, SUBJECTS + 1)}}, "another index than the cohort"),
        ({"baselines": {"SAPS": ["high"] * SIZE}}, "'high', which isn't a number"),
        ({"baselines": {"SAPS": np.full(SIZE, np.nan)}}, "needs scores for training rows"),
        ({"baselines": {"=1+1": SUBJECTS}}, "can't be called"),
        ({"baselines": {"counts": SUBJECTS}}, "can't be called"),
        ({"split": "2020-03-01"}, "Pass that as horizon"),
        ({"split": "2020-03-01", "horizon": "30D"}, "the labels of 0 rows were known"),
        ({"subgroups": "label"}, "subgroups='label' isn't a column"),
        ({"fit_params": {"covariates": ["age"]}}, "to evaluate itself"),
        ({"fit_params": {"labels": None}}, "Leave the labels out"),
    ],
)
def test_bad_input_is_refused_before_any_training(events, cohort, options, message, monkeypatch):
    monkeypatch.setattr(CycleEncoder, "fit", lambda *_, **__: pytest.fail("Training began"))
    with pytest.raises(InputError, match=message):
        evaluate(events, cohort, RiskModel(), **options)


def test_a_fitted_model_names_the_covariates_that_it_lacks(report, events, cohort, people):
    with pytest.raises(InputError, match=r"covariates \['ward'\], which are missing"):
        evaluate(events, cohort, report.model, covariates=people[["subject", "age"]])


def test_the_trees_see_the_numbers_themselves(events):
    """The risk lies in the top 5% of a value, which the highest of ten ranges dilutes."""
    value = events["value"][:SIZE]
    report = evaluate(events, labelled(20 * (value > value.quantile(0.95)) - 10), Noise(), **QUICK)
    assert values_of(report.scores, features="summaries", classifier="trees")["average_precision"] > 0.85
    assert values_of(report.scores, features="counts", classifier="logistic")["average_precision"] < 0.7


def test_own_scores_are_matched_by_index_turned_the_right_way_and_calibrated(events):
    truth = pd.Series(np.random.default_rng(3).normal(size=SIZE))
    cohort = labelled(2 * truth - 2, coma=(10 - 3 * truth).mask(SUBJECTS % 50 == 0)).sample(frac=1, random_state=0)
    own = {"SAPS": 7 * truth + 40, "Coma scale": "coma", "Old model": expit(2 * truth[cohort.index].to_numpy() - 2)}
    report = evaluate(events, cohort, Noise(), baselines=own, **QUICK)
    for name in own:
        rows = report.predictions[report.predictions["features"] == name]
        assert roc_auc_score(rows["label"], rows["score"]) > 0.8
        assert np.abs(rows["risk"].to_numpy() - expit(2 * truth[rows["subject"]] - 2)).mean() < 0.04
    assert report.answer == "no"
    assert set(report.difference["baseline"]) <= set(own)
    against = report.against.query("metric == 'auroc'").set_index("features")["value"]
    aurocs = report.scores.query("metric == 'auroc'").set_index("features")["value"]
    assert against.to_dict() == pytest.approx((aurocs["embedding"] - aurocs.drop("embedding")).to_dict())
    assert "The model loses to Coma scale" in " ".join(str(report).split())
    assert "Coma scale is missing in 24 rows, which get its median in training." in report.notes


@pytest.fixture(scope="module")
def monthly(events):
    """Six monthly rows for each subject, whose rate of cases triples in the last."""
    months = pd.date_range(NOW, periods=6, freq="MS")
    rows = pd.MultiIndex.from_product([SUBJECTS, months], names=["subject", "prediction_time"]).to_frame(index=False)
    rate = np.where(rows["prediction_time"] == months[-1], 0.6, 0.2)
    later = rows.rename(columns={"prediction_time": "time"}).assign(code="a")
    return pd.concat([events, later]), rows.assign(label=np.random.default_rng(4).random(len(rows)) < rate)


@pytest.fixture(scope="module")
def by_date(monthly):
    options = {"split": "2020-09-01", "horizon": "40D", "fit_params": {"progress": False}}
    return evaluate(*monthly, tiny_model(), **QUICK | options)


def test_a_split_by_date_trains_on_settled_labels_and_shows_the_period_that_is_off(by_date):
    assert by_date.record["sides"]["training"]["rows"] == 2 * SIZE  # the window from 1 August was still open
    assert by_date.predictions["prediction_time"].min() == pd.Timestamp("2020-09-01")
    periods = by_date.periods.set_index("period")
    assert list(periods.index) == ["All", "2020-09", "2020-10", "2020-11"]
    assert periods["observed"].tolist() == pytest.approx([1 / 3, 0.2, 0.2, 0.6], abs=0.03)
    text = " ".join(str(by_date).split())
    assert "Its risks can't be taken at face value" in text
    assert "Rows are visits, not people" in text
    assert "Calibration by period" in [axes.get_title("left") for axes in by_date.plot().axes]


def test_nothing_after_the_date_reaches_training(by_date, monthly):
    events, cohort = monthly
    events = events.assign(code=events["code"].mask(events["time"] > "2020-09-01", "b"))
    cohort = cohort.assign(label=cohort["label"] ^ (cohort["prediction_time"] >= "2020-08-01"))
    options = {"split": pd.Timestamp("2020-09-01"), "horizon": "40D", "fit_params": {"progress": False}}
    again = evaluate(events, cohort, tiny_model(), **QUICK | options)
    assert again.record["models"] == by_date.record["models"]
    assert again.model.history_.equals(by_date.model.history_)


@pytest.mark.parametrize("include_subjects", [False, True])
def test_a_saved_model_is_tested_on_its_own_subjects_only_later(by_date, monthly, include_subjects, tmp_path):
    by_date.model.save(tmp_path, include_subjects=include_subjects)
    (events, cohort), saved = monthly, RiskModel.load(tmp_path)
    with pytest.raises(InputError, match="allow_seen=True"):
        evaluate(events, cohort, saved, **QUICK)
    later = evaluate(events, cohort[cohort["prediction_time"] > "2020-09-01"], saved, **QUICK)
    assert later.record["overlap"] == {"test_subjects_seen": 0, "subjects_left_out": 0}
    assert later.predictions["subject"].nunique() > SIZE / 3


def test_a_saved_model_is_not_scored_on_shifted_inputs_unless_asked(report, events, cohort, people):
    shifted = {"covariates": people.assign(age=365 * people["age"]), **QUICK}
    with pytest.raises(InputError, match="the covariate 'age' is around"):
        evaluate(events, cohort, report.model, **shifted)
    assert evaluate(events, cohort, report.model, allow_shift=True, **shifted).model is report.model


def test_nor_is_a_fitted_encoder(events, cohort, people):
    encoder = CycleEncoder(dim=8, max_steps=1).fit(events[events["subject"] < 600], covariates=people, progress=False)
    renamed = {"covariates": people.assign(ward=people["ward"] + " ward"), **QUICK}
    with pytest.raises(InputError, match="'ward' is an unknown category"):
        evaluate(events, cohort, encoder, **renamed)
    assert evaluate(events, cohort, encoder, allow_shift=True, **renamed).encoder is encoder


@pytest.fixture(scope="module")
def with_a_loner(monthly):
    """Subject 0 has 300 rows in a year of their own, a ward of their own, no age, and the highest score."""
    events, cohort = monthly
    own = pd.DataFrame({"subject": 0, "prediction_time": pd.date_range("2091-01-01", periods=300), "label": True})
    cohort = pd.concat([cohort[cohort["subject"] < 200], own], ignore_index=True)
    is_loner = cohort["subject"] == 0
    ward = np.where(cohort["subject"] % 2, "north", "south")
    cohort = cohort.assign(ward=np.where(is_loner, "prison", ward), age=cohort["subject"].mask(is_loner) / 7)
    own_score = {"score": is_loner + cohort["subject"] / 1e3}
    options = {"split": "2020-09-01", "horizon": "40D", "subgroups": ["ward", "age"], "baselines": own_score}
    return evaluate(events, cohort, Noise(), **QUICK | options, allow_seen=True)


def test_no_subgroup_or_period_is_of_fewer_than_five_people_and_none_is_left_over(with_a_loner, tmp_path):
    groups, periods = with_a_loner.subgroups.query("metric == 'auroc'"), with_a_loner.periods
    assert groups["subjects"].min() >= 5
    assert groups.groupby("column")["rows"].sum().tolist() == [900, 900]
    assert groups.query("column == 'ward'")["group"].tolist() == ["north", "south or (other)"]
    assert periods[["period", "rows"]].to_numpy().tolist() == [["All", 900], ["2020Q3", 200], ["from 2020Q4", 700]]
    page = with_a_loner.save(tmp_path).read_text(encoding="utf-8")
    assert not re.search("prison|2091", re.sub(r"base64,[^\"]*|\.\d+", "", page))


def test_no_band_step_or_dot_is_of_fewer_than_five_people(with_a_loner):
    rows = with_a_loner.predictions.query("features == 'score'")
    assert with_a_loner.calibration.query("features == 'score'")["observed"].max() < 1  # as the loner's would be
    roc = with_a_loner.plot(panels="roc").axes[0]
    false, true = next(line for line in roc.lines if line.get_linestyle() == "-.").get_xydata().T
    flagged = (true * rows["label"].sum() + false * (~rows["label"]).sum()).round().astype(int)
    ranked = rows.sort_values("score", ascending=False)["subject"].to_numpy()
    assert min(len(set(ranked[first:stop])) for first, stop in pairwise(flagged)) >= 5
    assert with_a_loner.map.groupby("label").size().between(1, rows.groupby("label").size() / 5).all()


def test_alerts_go_to_five_people_or_are_not_scored(with_a_loner):
    """The loner's rows are the top third by the user's score."""
    assert 1 / 3 < with_a_loner.record["alerts"]["rate"] < 0.36
    assert "Alerts go to more rows than the 5% asked for, so that they reach 5 people." in with_a_loner.notes
    rows = pd.DataFrame({"label": SUBJECTS % 2 == 0, "weight": 1.0, "number": SUBJECTS})
    model = RiskPrediction(SUBJECTS / SIZE, SUBJECTS > 0, SUBJECTS / SIZE)
    wards = {"ward": pd.Series(np.where((SUBJECTS < 600) | (SUBJECTS >= SIZE - 4), "four alerts", "many"))}
    table = subgroup_scores(wards, rows, model, model, Resampling(resamples=20))
    hidden = table[table["value"].isna()]
    assert set(hidden["group"]) == {"four alerts"}
    assert hidden["metric"].tolist() == ["alerted", "sensitivity", "precision"]


def test_fewer_than_five_test_subjects_are_refused(events):
    cohort = labelled(np.where(SUBJECTS % 2, 30, -30))
    sides = pd.Series(np.where(SUBJECTS < 4, "test", "train"), SUBJECTS)
    with pytest.raises(InputError, match="Only 4 subjects would be tested"):
        evaluate(events, cohort, Noise(), split=sides)
