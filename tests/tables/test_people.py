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


@pytest.mark.parametrize("n", [30, 1_000, 100_000])
@pytest.mark.parametrize("unknown", ["1899-12-30", "1970-01-01"])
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
        ("who", NAMES),
        ("home", [f"{number} example road" for number in range(1, 13)]),
    ],
)
def test_names_and_addresses_are_refused_however_they_are_spelled(header, values):
    with pytest.raises(InputError, match=r"looks like (names|addresses)"):
        column_kinds(pd.DataFrame({header: values * 50}))


def test_a_code_that_holds_a_street_address_is_refused():
    events = simulate_events(50).assign(system="")
    with pytest.raises(InputError, match="street addresses"):
        HistoryGenerator(max_steps=0).fit(events.assign(code="Visit at 12 Example Street"))
