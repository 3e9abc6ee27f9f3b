"""Who is who, when the table doesn't quite say."""

import numpy as np
import pandas as pd
import pytest

from cycle_repr import HistoryGenerator, InputError, simulate_events
from cycle_repr._tables.kinds import column_kinds
from cycle_repr._tables.people import count_people, find_people

GROUPS = "rows come in groups"


def patients(rows_of_each):
    rng, n = np.random.default_rng(0), len(rows_of_each)
    born = pd.Timestamp("1940-01-01") + pd.to_timedelta(rng.integers(20_000, size=n), "D")
    people = pd.DataFrame({"patient_id": range(n), "birth": born, "dx": rng.choice(list("abcdef"), n)})
    table = people.loc[people.index.repeat(rows_of_each)].reset_index(drop=True)
    return table.assign(bp=rng.normal(120, 15, len(table)).round())


def staff(n):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"title": rng.choice(["clerk", "nurse"], n), "site": rng.choice(["north", "south"], n)})
    return table.assign(salary=rng.lognormal(10.5, 0.3, n).round())


def test_a_repeating_id_of_visits_hides_neither_the_people_nor_their_groups():
    table = patients([24] * 40)
    table["visit"] = table.index // 2
    assert find_people(table, ids="visit").columns == ["patient_id"]
    with pytest.raises(InputError, match=GROUPS):
        find_people(table.drop(columns="patient_id"), ids="visit")


@pytest.mark.parametrize("rows_of_each", [[1] * 340 + [16] * 60, [100] * 9, [1] * 500 + [12]])
def test_a_few_people_with_many_rows_are_noticed(rows_of_each):
    with pytest.raises(InputError, match=GROUPS):
        find_people(patients(rows_of_each).drop(columns="patient_id"))


@pytest.mark.parametrize(("n", "unknown"), [(30, "1899-12-30"), (1_000, "1970-01-01"), (100_000, "1899-12-30")])
def test_different_people_pass_although_some_births_are_unknown(n, unknown):
    table = patients([1] * n).drop(columns="patient_id")
    table.loc[::5, "birth"] = pd.Timestamp(unknown)
    assert find_people(table).numbers.max() == n - 1


def test_a_payroll_without_ids_is_refused_and_a_list_of_staff_is_not():
    payroll = staff(120).loc[np.arange(120).repeat(12)].assign(month=[*range(12)] * 120)
    with pytest.raises(InputError, match=GROUPS):
        find_people(payroll.reset_index(drop=True))
    for table in (staff(1_000), staff(5_000).round(-3)):
        assert find_people(table).numbers.max() == len(table) - 1


@pytest.mark.parametrize("ids", [None, "key"])
def test_copies_of_a_row_and_rows_without_an_id_are_one_person(ids):
    table = staff(300).assign(key=[f"p{n}" for n in range(300)])
    chief = pd.DataFrame({"title": ["chief"] * 12, "site": "north", "salary": 4e6})
    table = pd.concat([table, chief], ignore_index=True)
    people = find_people(table if ids else table.drop(columns="key"), ids=ids)
    assert count_people(table["title"], people.numbers)[-1] == 1


NAMES = [f"{first} {last}" for first in ("Aa", "Bb", "Cc", "Dd") for last in ("Vv", "Ww", "Xx")]


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("patient", [name.lower() for name in NAMES]),
        ("insured", [name.replace(" ", "_") for name in NAMES]),
        ("home", [f"{number} example road" for number in range(1, 13)]),
    ],
)
def test_names_and_addresses_are_refused_however_they_are_spelled(header, values):
    with pytest.raises(InputError, match=r"looks like (names|addresses)"):
        column_kinds(pd.DataFrame({header: values * 50}))


SCATTERED = np.random.default_rng(0).integers(10**15, 10**16, 40).tolist()


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([f"192.0.2.{n}" for n in range(40)], "network addresses"),
        ([f"https://example.org/people/{n}" for n in range(40)], "network addresses"),
        ([f"@user_{n}" for n in range(40)], "network addresses"),
        ([f"51.{n % 10**5:05}, -0.{n % 99_991:05}" for n in SCATTERED], "coordinates"),
        ([f"{n:x}" for n in SCATTERED], "serial numbers"),
        ([f"XX00TEST{n}" for n in SCATTERED], "serial numbers"),
        ([f"P{n:04}" for n in range(40)], "serial numbers"),
        (SCATTERED, "phone numbers"),
        (["fine", "late", "ring 020 7946 0123 first"], "phone numbers"),
    ],
)
def test_keys_that_repeat_are_refused_until_they_are_called_labels(values, kind):
    table = pd.DataFrame({"x": values * 10})
    with pytest.raises(InputError, match=f"looks like {kind}.*categorical="):
        column_kinds(table)
    assert column_kinds(table, categorical="x")["kind"].tolist() == ["category"]


@pytest.mark.parametrize(
    "values",
    [
        ["4 Wheel Drive", "Front", "Rear"],
        [f"{letter}{n}" for letter in "EI" for n in range(100, 120)],
        [f"{n:02}:30:00" for n in range(24)],
        [f"2024-W{n:02}" for n in range(1, 41)],
        [f"{n}000-{n + 1}000" for n in range(100, 110)],
    ],
    ids=["drives", "diagnoses", "times", "weeks", "bands"],
)
def test_ordinary_labels_are_not_taken_for_keys(values):
    assert column_kinds(pd.DataFrame({"x": values * 50}))["kind"].tolist() == ["category"]


def test_an_id_is_one_person_however_it_is_spaced_or_cased():
    table = pd.DataFrame({"who": ["p1", " p1", "P1", "p2"], "x": range(4)})
    assert find_people(table, "who").numbers.tolist() == [0, 0, 0, 1]


def test_a_code_that_holds_a_street_address_is_refused():
    events = simulate_events(50).assign(system="")
    with pytest.raises(InputError, match="street addresses"):
        HistoryGenerator(max_steps=0).fit(events.assign(code="Visit at 12 Example Street"))
