"""The audit finds planted leaks, leaves innocent rows alone, and its report gives nobody away."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

from cycle_repr import InputError, evaluate_table, read_table, without_near_copies
from cycle_repr._evaluation import disclosure
from cycle_repr._evaluation.table_privacy import Roles, _cross_links, _RowIndex, audit_table, one_row_each

NUMERIC = ["age", "glucose", "bmi", "pay"]


def patients(n, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.integers(20, 90, n), "glucose": rng.gamma(9, 12, n).round(2)})
    table["bmi"] = pd.Series(rng.normal(28, 6, n).round(1)).mask(rng.random(n) < 0.05)
    table["pay"] = rng.lognormal(8, 1, n).round()
    return table.assign(sex=rng.choice(["F", "M"], n), work=rng.choice(list("abcd"), n), stroke=rng.random(n) < 0.05)


TRAIN, HELD_OUT, FRESH = patients(1_000, 0), patients(500, 1), patients(1_000, 2)
NOISE = np.random.default_rng(3).normal(size=(40, 4)) * TRAIN[NUMERIC].std().to_numpy()
DISGUISED = {
    "exact": TRAIN[:40],
    "nudged": TRAIN[:40].assign(glucose=TRAIN["glucose"] + 0.01),
    "jittered": TRAIN[:40].assign(**TRAIN[NUMERIC][:40] + 0.005 * NOISE),
    "a category changed": TRAIN[:40].assign(work="e"),
    "two categories changed": TRAIN[:40].assign(work="e", sex="X"),
    "a number replaced": TRAIN[:40].assign(glucose=FRESH["glucose"]),
}


def audited(train, held_out, synthetic, numeric, sensitive=()):
    """The audit of tables with a row for each person, and only the flagged rows as its near-copies."""
    samples = [one_row_each(rows) for rows in (train, train[:0] if held_out is None else held_out, synthetic)]
    audit = audit_table(samples, Roles(numeric, sensitive))
    return audit._replace(near_copies=audit.near_copies.query("flagged"))


def among_fresh(planted):
    return pd.concat([planted, FRESH], ignore_index=True)


@pytest.mark.parametrize(("leak", "rows"), [*((leak, 40) for leak in DISGUISED), ("exact", 1), ("nudged", 3)])
def test_planted_rows_are_flagged_and_traced_to_their_originals(leak, rows):
    audit = audited(TRAIN, HELD_OUT, among_fresh(DISGUISED[leak][:rows]), NUMERIC)
    found = audit.near_copies["training_row"].reindex(range(rows))
    assert (found == found.index).mean() >= 0.9
    assert audit.checks.loc[("near-copies", "the closest rows"), "alarm"]
    assert audit.checks.loc[("near-copies", "all rows"), "alarm"] == (rows == 40)


@pytest.mark.parametrize("held_out", [HELD_OUT, None])
def test_fresh_rows_raise_no_alarm(held_out):
    audit = audited(TRAIN, held_out, FRESH, NUMERIC, ["stroke", "pay"])
    assert not audit.checks["alarm"].any()
    assert len(audit.near_copies) <= 15


def test_a_coarse_table_whose_rows_all_repeat_raises_no_alarm():
    tables = [table[["sex", "work", "stroke"]] for table in (TRAIN, HELD_OUT, FRESH)]
    assert not audited(*tables, [], ["stroke"]).checks["alarm"].any()


def test_one_persons_several_training_rows_do_not_blunt_the_test():
    twice = pd.concat([TRAIN, TRAIN.assign(pay=TRAIN["pay"] + 1)]).sample(frac=1, random_state=0, ignore_index=True)
    audit = audited(twice, HELD_OUT, among_fresh(DISGUISED["nudged"]), NUMERIC)
    assert audit.near_copies.index.isin(range(40)).sum() >= 36


def test_a_copy_with_a_new_id_repeated_many_times_is_found_by_both_attacks():
    synthetic = among_fresh(pd.concat([DISGUISED["jittered"]] * 8))
    tables = [t.assign(key=[f"{i}-{n}" for n in range(len(t))]) for i, t in enumerate([TRAIN, HELD_OUT, synthetic])]
    audit = audited(*tables, NUMERIC)
    assert audit.near_copies.index.isin(range(320)).sum() >= 288
    assert audit.checks.loc[("membership", "training rows"), "alarm"]


def test_the_real_stroke_patients_are_caught(real_data):
    rows = read_table(real_data / "tables" / "stroke.csv").sample(frac=1, random_state=0, ignore_index=True)
    train, held_out, innocent = rows[:2_400], rows[2_400:3_600], rows[3_600:]
    planted = train[train["stroke"] == 1].assign(avg_glucose_level=train["avg_glucose_level"] + 0.01)
    numeric = ["age", "avg_glucose_level", "bmi"]
    assert not audited(train, held_out, innocent, numeric, ["stroke"]).checks["alarm"].any()
    audit = audited(train, held_out, pd.concat([planted, innocent], ignore_index=True), numeric, ["stroke"])
    assert audit.near_copies["training_row"][range(len(planted))].tolist() == planted.index.tolist()
    lines = [("near-copies", "stroke: 1"), ("membership", "training rows"), ("attribute", "stroke: 1")]
    assert audit.checks.loc[lines, "alarm"].all()


def test_the_tests_keep_their_level_under_the_null():
    rng = np.random.default_rng(0)

    def links(n):
        return disclosure.Links(rng.exponential(size=(n, 3)), np.zeros((n, 3), int), np.arange(n))

    draws = [(links(400), links(100)) for _ in range(200)]
    assert 0.005 < np.mean([disclosure.flag_near_copies(*draw)["flagged"] for draw in draws]) < 0.012
    findings = [disclosure.NearCopies(*draw).findings("rows", {}).values() for draw in draws]
    assert np.mean([any(finding.alarm for finding in some) for some in findings]) <= 0.02


@pytest.mark.parametrize("counts", [(9, 300, 1, 200), (40, 500, 20, 500), (450, 500, 400, 500), (60, 60, 25, 30)])
def test_two_counts_are_compared_no_more_boldly_than_by_fishers_test(counts):
    found, rows, by_chance, others = counts
    exact = fisher_exact([[found, rows - found], [by_chance, others - by_chance]], "greater").pvalue
    assert exact <= disclosure._compare_counts(*counts).p_value < max(30 * exact, 1e-4)


def test_the_search_agrees_with_brute_force_and_ignores_the_order_of_queries():
    index = _RowIndex(one_row_each(TRAIN), NUMERIC)
    links, gaps = (
        index.link(one_row_each(FRESH[:200])),
        np.minimum(np.abs(index._points(FRESH[:200])[:, None] - index.points), 1),
    )
    assert (links.nearest[:, 0] == gaps.sum(2).argmin(1)).mean() > 0.9
    np.testing.assert_array_equal(index.link(one_row_each(FRESH[:200][::-1])).closeness[::-1], links.closeness)


def test_a_large_table_gives_a_bounded_control_that_never_links_a_row_to_itself(monkeypatch):
    monkeypatch.setattr("cycle_repr._evaluation.table_privacy._MAX_CONTROL", 50)
    links = _cross_links(one_row_each(TRAIN), NUMERIC)
    assert len(links.nearest) == 50
    assert (links.nearest % 20 != 0).all()


@pytest.fixture(scope="module")
def report():
    """With a rare value, real names, and labels for rows that aren't their positions."""
    names = [f"Secret{chr(97 + i % 26)} Person{chr(97 + i // 26)}" for i in range(50)]
    train = TRAIN[:300].assign(name=names * 6, work=["Astronaut", *TRAIN["work"][1:300]])
    leaky = pd.concat([train[:20].assign(pay=train["pay"] + 1), FRESH[:200].assign(name=names * 4)])
    train, leaky = train.rename("r{}".format), leaky.set_axis([f"s{i}" for i in range(220)])
    return evaluate_table(
        train, leaky, held_out=HELD_OUT[:100].assign(name=names * 2), target="sex", sensitive=["name", "work"]
    )


def test_the_report_warns_first_and_names_rows_by_their_labels(report):
    assert report.notes[0].startswith("Privacy warning")
    assert any("'name' looks like ids, names or contact details, and 220 of 220" in note for note in report.notes)
    assert report.near_copies["training_row"][[f"s{i}" for i in range(20)]].tolist() == [f"r{i}" for i in range(20)]


def test_the_saved_report_shows_no_real_row(report, tmp_path):
    report.save(tmp_path)
    texts = [path.read_text(encoding="utf-8") for path in tmp_path.glob("[!.]*")]
    texts += [label.get_text() for axes in report.plot().axes for label in axes.get_yticklabels()]
    assert [word for word in ("Secret", "Astronaut", "training_row") if word in "".join(texts)] == []
    assert any(line["alarm"] is True for line in json.loads((tmp_path / "record.json").read_bytes())["privacy"])


class Leaky:
    """Numbers its rows, and a share of them are training rows."""

    ids = "key"

    def __init__(self, share):
        self.share, self.drawn = share, 0

    def sample(self, n_rows=None, *, random_state, given=None):
        n_rows = len(given) if n_rows is None else n_rows
        self.drawn += n_rows
        rng, fresh = np.random.default_rng(random_state), patients(n_rows, random_state + 9)
        copies = TRAIN.sample(n_rows, replace=True, random_state=rng, ignore_index=True)
        rows = copies.where(pd.Series(rng.random(n_rows) < self.share), fresh, axis=0).assign(key=range(n_rows))
        rows = rows.set_axis(given.index) if isinstance(given, pd.DataFrame) else rows
        return rows.assign(**({} if given is None else given))


KEYED = TRAIN.assign(key=range(5_000, 6_000))


@pytest.mark.parametrize("given", [None, {"work": "b"}, FRESH[["work"]][300:600]])
def test_rejection_gives_every_row_with_unique_ids_and_the_given_values(given):
    rows = without_near_copies(KEYED, Leaky(0.6), None if isinstance(given, pd.DataFrame) else 300, given=given)
    assert rows["key"].tolist() == list(range(300))
    assert len(rows.merge(TRAIN, on=["glucose", "pay"])) <= 3
    assert rows.dtypes.equals(KEYED.dtypes)
    assert given is None or (rows["work"] == given["work"]).all()


def test_rejection_gives_up_on_a_model_that_only_copies():
    with pytest.raises(InputError, match="50 rows were still near-copies"):
        without_near_copies(KEYED, model := Leaky(1), 50)
    assert model.drawn < 30_000


def test_finished_rows_lose_their_near_copies_and_are_otherwise_untouched():
    leaky = among_fresh(DISGUISED["nudged"]).astype(str)
    kept = without_near_copies(TRAIN, leaky, held_out=HELD_OUT)
    assert kept.index.min() >= 40
    assert len(kept) >= 985
    pd.testing.assert_frame_equal(kept, leaky.loc[kept.index])
    with pytest.raises(InputError, match="n_rows and given are for sampling"):
        without_near_copies(TRAIN, leaky, 10)
