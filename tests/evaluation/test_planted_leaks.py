"""Each way in which one person can reach the output raises an alarm, and no report shows what few people hold."""

import numpy as np
import pandas as pd
import pytest

from cycle_repr import InputError, SyntheticHistories, evaluate_histories, evaluate_table, simulate_events
from cycle_repr._evaluation.histories import HistoryAudit, RealHistories
from cycle_repr._evaluation.tables import RealTable, TableAudit


def alarms(audit):
    return set(audit.checks.query("alarm").index)


def table_alarms(real, made, held_out=False, **options):
    return alarms(TableAudit(RealTable(real, None, held_out, **options), made).audit)


def staff(seed, n=600):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "title": rng.choice(["clerk", "analyst", "manager"], n),
            "salary": rng.lognormal(10.6, 0.3, n).round(),
            "age": rng.integers(20, 66, n),
            "score": rng.normal(5, 1, n).round(2),
        }
    )


def with_first(table, n=1, **values):
    return table.assign(**{name: table[name].mask(table.index < n, value) for name, value in values.items()})


def births(seed, n):
    return pd.Timestamp("1935-01-01") + pd.to_timedelta(np.random.default_rng(seed).integers(25_000, size=n), "D")


def visits(seed, people=100, each=12):
    """Patients who keep their traits, with other results at each visit."""
    rng = np.random.default_rng(seed)
    traits = {"patient": [f"{seed}-{n}" for n in range(people)], "born": births(seed, people)}
    traits |= {name: rng.integers(6, size=people).astype(str) for name in ("town", "diagnosis", "job", "clinic")}
    rows = pd.DataFrame(traits).loc[np.repeat(range(people), each)].reset_index(drop=True)
    return rows.assign(pulse=rng.integers(50, 110, len(rows)), sugar=rng.gamma(9, 12, len(rows)).round(1))


REAL, FRESH = staff(0), staff(1)
CHIEF = with_first(REAL, title="Chief Executive", salary=4_871_233)
KEYS = np.random.default_rng(2).integers(10**8, 10**9, (2, 600))
NAMES = [f"Ann{chr(97 + n % 26)} Lee{chr(97 + n // 26)}" for n in range(40)] * 15
MAIL = [[f"A B <user{side}{n}@example.org>" for n in range(50)] * 12 for side in "ab"]


@pytest.mark.parametrize("held_out", [False, staff(2, 300)], ids=["cross-validated", "held-out"])
@pytest.mark.parametrize(
    ("real", "made", "expected"),
    [
        (CHIEF, FRESH, set()),
        (CHIEF, with_first(FRESH, title="Chief Executive"), {("rare values", "title")}),
        (CHIEF, with_first(FRESH, title="CHIEF  executive"), {("rare values", "title")}),
        (with_first(REAL, title="Clerk"), with_first(FRESH, title="Clerk"), set()),
        (CHIEF, with_first(FRESH, salary=4_871_233), {("outliers", "salary")}),
        (CHIEF, with_first(FRESH, salary=4_870_000), {("outliers", "salary")}),
        (with_first(REAL, salary=-900_000), with_first(FRESH, salary=-900_000), {("outliers", "salary")}),
        (with_first(REAL, 4, title="spy"), with_first(FRESH, title="spy"), {("rare values", "title")}),
        (with_first(REAL, 5, title="spy"), with_first(FRESH, title="spy"), set()),
        (with_first(REAL, score=5.123), with_first(FRESH, 25, score=5.123), {("rare values", "score")}),
        (REAL, FRESH.assign(salary=REAL["salary"]), {("rare values", "salary")}),
    ],
)
def test_one_persons_value_raises_its_own_alarm(real, made, expected, held_out):
    found = table_alarms(real, made, held_out)
    assert {key for key in found if key[0] in ("rare values", "outliers")} == expected
    assert expected or not found


@pytest.mark.parametrize(
    ("real", "leaky", "safe", "check"),
    [
        (births(0, 600), births(0, 600), births(1, 600), "rare values"),
        (KEYS[0], np.where(np.arange(600) < 1, KEYS[0], KEYS[1]), KEYS[1], "rare values"),
        (NAMES, NAMES, [name + "x" for name in NAMES], "identifiers"),
        (MAIL[0], MAIL[0][:1] + MAIL[1][1:], MAIL[1], "identifiers"),
    ],
    ids=["birth dates", "one nine-digit number", "names", "one address"],
)
def test_a_column_that_identifies_people(real, leaky, safe, check):
    assert (check, "patient") in table_alarms(REAL.assign(patient=real), FRESH.assign(patient=leaky), subject=False)
    assert not table_alarms(REAL.assign(patient=real), FRESH.assign(patient=safe), subject=False)


def test_an_unused_account_can_be_hit_by_chance_and_a_used_one_cannot():
    def accounts(seed):
        rng = np.random.default_rng(seed)
        bills = rng.integers(1, 9_000, (600, 12)) * (np.arange(600) >= 25)[:, None]
        return pd.DataFrame(bills).add_prefix("bill").assign(age=rng.permutation(600) % 300 + 20 * seed)

    real, fresh = accounts(0), accounts(20)
    assert not table_alarms(real, pd.concat([fresh, real[:1]]), subject=False)
    assert ("copies", "uncommon rows") in table_alarms(real, pd.concat([fresh, real[-1:]]), subject=False)


def test_real_ids_raise_an_alarm_unless_they_only_count_the_rows():
    assert table_alarms(REAL.assign(key=KEYS[0]), FRESH.assign(key=KEYS[0]), ids="key") == {("identifiers", "key")}
    assert not table_alarms(REAL.assign(key=range(600)), FRESH.assign(key=range(600)), ids="key")


def test_min_count_sets_what_is_rare():
    real, made = with_first(REAL, 8, title="spy"), with_first(FRESH, title="spy")
    assert table_alarms(real, made, min_count=10) == {("rare values", "title")}
    assert not table_alarms(CHIEF, with_first(FRESH, title="Chief Executive"), min_count=1)


@pytest.mark.parametrize("frequency", ["D", "B", "MS"])
def test_a_row_for_each_date_is_no_leak(frequency):
    rng, dates = np.random.default_rng(0), pd.date_range("1980-01-01", periods=500, freq=frequency)
    real, made = (
        pd.DataFrame({"date": days, "rain": rng.random(len(days)) < 0.3, "heat": rng.integers(12, size=len(days))})
        for days in (dates, rng.choice(dates, 3_000))
    )
    assert not table_alarms(real, made)


@pytest.mark.parametrize("options", [{"subject": "patient"}, {"ids": "patient"}])
def test_people_are_counted_and_not_their_rows(options):
    real, fresh = visits(0), visits(1)
    redrawn = real.assign(patient=range(len(real)), pulse=fresh["pulse"], sugar=fresh["sugar"])
    assert not table_alarms(real, fresh, **options)
    assert ("rare values", "born") in table_alarms(real, redrawn, **options)
    without_births = [table.drop(columns="born") for table in (real, redrawn)]
    assert ("copies", "a person's fixed traits") in table_alarms(*without_births, **options)


def test_a_persons_other_rows_hide_no_near_copy():
    real = visits(0).assign(sugar=lambda rows: rows["sugar"][::12].repeat(12).to_numpy() + rows["pulse"] / 1_000)
    planted = real[::60].assign(patient="copy", born=real["born"] + pd.Timedelta(days=1))
    audit = TableAudit(
        RealTable(real, None, False, subject="patient"), pd.concat([planted, visits(1)], ignore_index=True)
    )
    assert audit.audit.near_copies.set_axis(audit.labels)["flagged"][list(range(20))].all()


def test_whole_people_are_held_out():
    table = visits(0)
    real = RealTable(table, None, None, subject="patient")
    assert real.train_rows["patient"].value_counts().tolist() == [12] * 66
    with pytest.raises(InputError, match="50 of the held-out people also have training rows"):
        evaluate_table(table, visits(1), held_out=table[:600], subject="patient")
    with pytest.raises(InputError, match=r"groups that share .*born.*subject="):
        evaluate_table(*(rows.drop(columns="patient") for rows in (table, visits(1))), held_out=False)


def test_a_report_shows_nothing_that_few_people_hold(tmp_path):
    real = with_first(visits(0), 12, town="Atlantis", sugar=27_333.3)
    report = evaluate_table(
        real, real.assign(patient=range(len(real))), held_out=visits(1), subject="patient", sensitive="town"
    )
    report.save(tmp_path)
    texts = [repr(report), *(path.read_text(encoding="utf-8") for path in tmp_path.glob("[!.]*"))]
    axes = {one.get_title(): one for one in report.plot().axes}
    texts += [label.get_text() for label in axes["town"].get_yticklabels()]
    assert report.alarm
    assert [word for word in ("Atlantis", "27333.3", "27,333") if word in "".join(texts)] == []
    edges = axes["sugar"].patches[0].get_data().edges
    assert edges[-1] < 300
    assert (
        real.groupby(pd.cut(real["sugar"].clip(*edges[[0, -1]]), edges, include_lowest=True))["patient"].nunique().min()
        >= 5
    )


def test_the_page_opens_with_what_an_officer_needs():
    report = evaluate_table(CHIEF, with_first(FRESH, title="Chief Executive"), held_out=False)
    page = report._repr_html_().split("</style>")[1]
    parts = [
        report.record["date"],
        "t share these rows",
        "1 of 600 synthetic",
        "Not checked",
        "What to do next",
        "Scores",
    ]
    places = [page.index(part) for part in parts]
    assert places == sorted(places)
    assert report.scores.loc["cross-validated rows", "copies"] == 0


def events(seed):
    """Simulated diagnoses, and a lactate result under 4 for every other subject."""
    table, rng = simulate_events(400, random_state=seed), np.random.default_rng(seed)
    table = table.assign(subject=table["subject"] + 1_000 * seed, value=np.nan)
    tests = table.drop_duplicates("subject")[::2]
    return pd.concat(
        [table, tests.assign(system="lab", code="lactate", value=rng.uniform(0.5, 4, 200).round(1))], ignore_index=True
    )


@pytest.fixture(scope="module")
def histories():
    real, fresh = events(0), events(1)
    holders = real.groupby("code")["subject"].nunique()
    return real, fresh[fresh["code"].isin(holders.index[holders >= 5])]


def history_alarms(real, made, real_people=None, people=None, **options):
    real = RealHistories(real, None, False, covariates=real_people, **options)
    return alarms(HistoryAudit(real, SyntheticHistories(made, people)).audit)


def plus(table, n=1, **values):
    """`table` with `n` more events of its first subject, on later days."""
    rows = table.iloc[[0] * n].assign(**values)
    return pd.concat([table, rows.assign(time=rows["time"] + pd.to_timedelta(range(1, n + 1), "D"))], ignore_index=True)


@pytest.mark.parametrize(
    ("secret", "expected"),
    [
        ({"n": 40, "system": "lab", "code": "lactate", "value": 27.3}, ("outliers", "values of lab:lactate")),
        ({"system": "lab", "code": "unheard of"}, ("rare values", "codes")),
    ],
)
def test_one_subjects_value_raises_an_alarm(histories, secret, expected):
    real, fresh = histories
    assert not history_alarms(plus(real, **secret), fresh)
    assert expected in history_alarms(plus(real, **secret), plus(fresh, **secret | {"n": 1}))


def baskets(seed, n=12_000):
    """Amounts spent on 150 products, which a few of 400 customers buy by the case."""
    rng = np.random.default_rng(seed)
    product = rng.integers(150, size=n)
    quantity = rng.choice([1, 2, 3, 4, 6, 48, 96], n, p=[0.4, 0.25, 0.15, 0.1, 0.06, 0.025, 0.015])
    columns = {"subject": rng.integers(400, size=n) + 1_000 * seed, "time": rng.integers(6, size=n)}
    return pd.DataFrame(columns | {"code": product.astype(str), "value": (quantity * (1 + product / 100)).round(2)})


def test_strangers_who_buy_in_the_same_bulk_are_no_leak():
    assert not history_alarms(baskets(0), baskets(1))


@pytest.mark.parametrize(("n_codes", "alarm"), [(20, False), (100, True)])
def test_copies_count_only_if_they_could_single_someone_out(n_codes, alarm):
    firsts = pd.DataFrame({"subject": range(600), "time": 1, "code": (np.arange(600) % n_codes).astype(str)})
    real = pd.concat([firsts, firsts[:40].assign(code="extra")], ignore_index=True)
    pairs = real[real["subject"] < 40]
    made = pd.concat([pairs.assign(subject=pairs["subject"] + 1_000 * n) for n in range(1, 6)], ignore_index=True)
    assert (("copies", "uncommon histories") in history_alarms(real, made)) == alarm


def test_the_length_of_the_longest_history_is_a_value(histories):
    real, fresh = histories
    long = plus(fresh[:1], 399).assign(subject=5_000)
    assert ("outliers", "visits per subject") in history_alarms(
        pd.concat([real, long]), pd.concat([fresh, long.assign(subject=6_000)])
    )


@pytest.mark.parametrize("n", [1, 10])
def test_the_longest_histories_are_found_whatever_their_dates(histories, n):
    real, fresh = histories
    longest = real[real["subject"].isin(real["subject"].value_counts().index[:n])]
    moved = longest.assign(subject=longest["subject"] + 5_000, time=longest["time"] + pd.Timedelta(days=100))
    assert ("copies", "uncommon histories") in history_alarms(real, pd.concat([fresh, moved]))


def test_covariates_are_audited(histories):
    real, fresh = histories
    theirs, ours = (
        pd.DataFrame({"subject": table["subject"].unique()}).assign(ssn=lambda rows, k=k: KEYS[k, : len(rows)], sex="F")
        for k, table in enumerate(histories)
    )
    assert not history_alarms(real, fresh, theirs, ours)
    assert ("rare values", "covariate ssn") in history_alarms(real, fresh, theirs, with_first(ours, 3, ssn=KEYS[0, 7]))


def test_a_report_on_histories_shows_nothing_that_few_subjects_hold(histories, tmp_path):
    real, made = (plus(table, 40, system="lab", code="unheard of", value=27.345) for table in histories)
    report = evaluate_histories(real, made, held_out=False)
    report.save(tmp_path)
    text = repr(report) + "".join(path.read_text(encoding="utf-8") for path in tmp_path.glob("[!.]*"))
    assert report.alarm
    assert [word for word in ("unheard of", "27.345") if word in text] == []
    assert report.scores.loc["cross-validated subjects", "copies"] == 0
