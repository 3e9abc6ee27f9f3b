"""`evaluate_histories` finds planted faults and leaks, and shows nothing of a real subject."""

import pandas as pd
import pytest

from cycle_repr import HistoryGenerator, InputError, SyntheticHistories, evaluate_histories, simulate_events

pytestmark = pytest.mark.filterwarnings("ignore:The synthetic histories leave")


@pytest.fixture(scope="module")
def sets():
    tables = [simulate_events(500, random_state=k) for k in range(3)]
    return [table.assign(subject=f"real{k}-" + table["subject"].astype(str)) for k, table in enumerate(tables)]


def test_planted_copies_are_named_and_no_timeline_is_shown(sets, tmp_path):
    train, held_out, fresh = sets
    longest = train["subject"].value_counts().index[:20]
    planted = train[train["subject"].isin(longest) & train["subject"].duplicated()]
    report = evaluate_histories(
        train, pd.concat([fresh, planted.assign(subject="copy of " + planted["subject"])]), held_out=held_out
    )
    found = report.near_copies.filter(like="copy of", axis=0)
    assert len(found) >= 18
    assert list(found.index) == list("copy of " + found["training_subject"])
    assert "signs of a leak" in report.verdict
    assert report.examples.empty
    report.save(tmp_path)
    assert not any(b"real0-" in file.read_bytes() for file in tmp_path.iterdir())


def test_a_fresh_sample_passes_and_text_stays_text(sets):
    train, held_out, fresh = (e.assign(system="", code="<b>$" + e["code"] + "_{$") for e in sets)
    secret = train[:1].assign(code="one of a kind")
    made = pd.concat([fresh, secret.assign(subject="real2-0")])
    held_out = pd.concat([held_out, secret.assign(subject="real1-0")])
    report = evaluate_histories(pd.concat([train, secret]), made, held_out=held_out)
    page = report._repr_html_()
    assert not report.privacy["alarm"].any()
    assert report.scores.loc["synthetic", "detection"] < 0.58 < report.scores.loc["codes shuffled", "detection"]
    assert report.examples["subject"].str.startswith("real2-").sum() == len(report.examples) > 0
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert "one of a kind" not in page
    assert "held by fewer than 5 training subjects" in page
    real = train.groupby("code")["subject"].nunique() / 5
    assert report.prevalence.loc[""]["real"].to_dict() == pytest.approx(real[real >= 1].to_dict(), rel=1e-5)


def test_covariates_that_do_not_suit_the_codes_are_detected(sets):
    train, held_out, fresh = sets
    real, made = (e.groupby("subject").size().gt(8).reset_index(name="ill") for e in (pd.concat(sets[:2]), fresh))
    wrong = SyntheticHistories(fresh, made.assign(ill=~made["ill"]))
    assert evaluate_histories(train, wrong, covariates=real, held_out=held_out).scores["detection"].iloc[0] > 0.95


def test_a_generator_is_never_scored_on_subjects_that_it_saw(sets):
    train, held_out, _ = (events[events["subject"].str[-1] < "2"] for events in sets)
    generator = HistoryGenerator(max_steps=1, settings={"width": 8}).fit(train, progress=False)
    assert evaluate_histories(pd.concat([train, held_out]), generator).model is generator
    report = evaluate_histories(train, generator, fit_params={"progress": False})
    assert report.model is generator
    assert (report.record["subjects"]["held_out"], report.record["trial"]["train"]) == (0, 67)
    assert report.scores["detection"].notna()[["synthetic", "trial model: synthetic"]].tolist() == [False, True]
    assert "It made none of the output" in report._repr_html_()
    with pytest.raises(InputError, match="100 of the held-out subjects are also training subjects"):
        evaluate_histories(held_out, generator, held_out=train)


def test_one_visit_each(sets):
    train, held_out, fresh = (events.assign(time=1) for events in sets)
    report = evaluate_histories(train, fresh, held_out=held_out)
    assert report.scores[["next", "utility"]].isna().all(axis=None)
    assert "Example timelines" in report._repr_html_()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t, h, f: evaluate_histories(t, f), "Pass held_out"),
        (lambda t, h, f: evaluate_histories(t, "made.csv"), "not a str"),
        (lambda t, h, f: evaluate_histories(t, HistoryGenerator(), held_out=2), "a share between 0 and 1"),
        (lambda t, h, f: evaluate_histories(t[:30], HistoryGenerator()), "needs 10 subjects to hold out"),
        (lambda t, h, f: evaluate_histories(t, f.assign(time=1), held_out=h), "synthetic events.* numbers"),
        (lambda t, h, f: evaluate_histories(t, f, held_out=h, outcomes="Q99"), "outcome 'Q99'"),
    ],
)
def test_bad_input_is_refused(sets, call, message):
    with pytest.raises(InputError, match=message):
        call(*sets)
