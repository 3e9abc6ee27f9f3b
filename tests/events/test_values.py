"""Lab results and amounts in a file, and files of covariates."""

import logging

import numpy as np
import pandas as pd
import pytest

from cycle_repr import InputError, build_cohort, read_covariates, read_events, stream_events
from cycle_repr._datasets.covariates import check_covariates, read_cohort
from cycle_repr._events.codes import database_results
from cycle_repr._events.events import check_events
from cycle_repr._sequences.coding import learn_coding


def labs(folder, cells, mark=";", **options):
    rows = pd.DataFrame({"mrn": "007", "day": range(len(cells)), "test": "k", "result": cells})
    rows.to_csv(path := folder / "labs.csv", sep=mark, index=False)
    return read_events(path, code="test", value="result", **options)


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1.200,5", "0,25", "(30)", "4-", "NA", ""], {}, [1200.5, 0.25, -30, -4, np.nan, np.nan]),
        (["1,200.5", "1e3", "05.2", "0", "-.5"], {}, [1200.5, 1000, 5.2, 0, -0.5]),
        (["1,234", "2"], {"decimal": ","}, [1.234, 2]),
        (["1,234", "2"], {"decimal": "."}, [1234, 2]),
        (["1.234", "2"], {"mark": ","}, [1.234, 2]),
        (["", "NA"], {}, [np.nan, np.nan]),
    ],
)
def test_numbers_as_people_write_them(tmp_path, cells, options, values):
    np.testing.assert_array_equal(labs(tmp_path, cells, **options)["value"], values)


def test_bounds_and_words_are_kept_and_counted(tmp_path):
    with pytest.warns(UserWarning, match="read as their bound: 2.*joined to their code.*: 3"):
        events = labs(tmp_path, ["7", "<0.5", "≥ 60", "Positive", "2+", "1:160", ""])
    assert events["code"].tolist() == ["k", "k", "k", "k=positive", "k=2+", "k=1:160", "k"]
    assert events["value"].dropna().tolist() == [7, 0.5, 60]
    assert events.attrs["reading"]["values_blank"] == 1


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "5.4 mmol/L"], "in row 3 is not a plain"),
        (["$12", "1"], "in row 2 is not a plain"),
        (["1", "inf"], "in row 3 is not a plain, finite"),
        (["1", "1e999"], "row 3 is infinite"),
        (["1.5", "2.5", "2,5"], "'2,5' in row 4 lacks the decimal mark"),
        (["1,234", "2"], "Pass decimal"),
        ([f"{n}/80" for n in range(100, 130)], "over 20 different"),
    ],
)
def test_doubtful_values_are_refused(tmp_path, cells, message):
    with pytest.raises(InputError, match=message):
        labs(tmp_path, cells)


def test_a_workbooks_number_cells_need_no_decimal_mark(tmp_path):
    pytest.importorskip("openpyxl")
    rows = pd.DataFrame({"mrn": "a", "day": [1, 2, 3], "code": "k", "result": [1.234, "0,5", 7]})
    rows.to_excel(tmp_path / "labs.xlsx", index=False)
    assert read_events(tmp_path / "labs.xlsx", value="result")["value"].tolist() == [1.234, 0.5, 7]


def test_values_are_streamed_and_never_read_unasked(tmp_path, caplog):
    rows = pd.DataFrame({"subject": [2, 1] * 3, "time": 1, "code": "k", "value": pd.array([3, 2, 1, None, 5, 0])})
    rows.assign(ward="a").to_parquet(path := tmp_path / "labs.parquet")
    whole = read_events(path, value="value")
    assert whole["value"].fillna(-1).tolist() == [0, 2, -1, 1, 3, 5]
    assert pd.concat(stream_events(path, value="value", batch_rows=2), ignore_index=True).equals(whole)
    with caplog.at_level(logging.INFO, "cycle_repr"):
        plain = read_events(path)
    assert "value" not in plain
    assert plain.attrs["reading"]["unused_columns"] == ["value", "ward"]
    assert "Columns not used: value, ward." in caplog.text


def test_one_value_for_several_codes_is_refused():
    with pytest.raises(InputError, match="one code in each row"):
        read_events(pd.DataFrame([{"mrn": 1, "day": 1, "DX1": "a", "DX2": "b", "paid": 3}]), value="paid")


def test_covariates_keep_their_ids_and_get_types(tmp_path):
    (path := tmp_path / "people.csv").write_text(
        "Patient ID;joined;As of;kg;zip\n007;2001-02-03;25/04/2019;61,5;10115\n7;2001-02-04;03/04/2019;?;80331\n"
    )
    people = read_covariates(path, text="zip")
    assert list(people) == ["subject", "time", "joined", "kg", "zip"]
    assert people.iloc[0].tolist() == ["007", pd.Timestamp("2019-04-25"), pd.Timestamp("2001-02-03"), 61.5, "10115"]
    assert people["time"][1] == pd.Timestamp("2019-04-03")
    assert "time" not in read_covariates(path, time="")
    assert read_covariates(path, time="joined")["time"][0].year == 2001


def test_covariates_in_shards_and_with_clashing_names(tmp_path):
    for number in (1, 2):
        pd.DataFrame({"mrn": [number], "age": 40 + number, "year": 2020}).to_parquet(tmp_path / f"{number}.parquet")
    assert read_covariates(tmp_path).to_dict("list") == {"subject": [1, 2], "age": [41, 42], "year": [2020, 2020]}
    with pytest.raises(InputError, match="'time' would be mistaken for a key"):
        read_covariates(pd.DataFrame({"mrn": [1], "time": 3}), time="")


def test_only_the_named_columns_of_a_cohort_need_a_type(tmp_path):
    (path := tmp_path / "cohort.csv").write_text("subject_id,prediction_time,label,age,seen\n07,3,1,71,03/04/2019\n")
    assert read_cohort(path, ["age"]).iloc[0].tolist() == ["07", 3, True, 71, "03/04/2019"]


def test_covariates_dated_by_a_spreadsheets_day_counts():
    rows = pd.DataFrame({"mrn": [1], "date": 43580, "age": 71})
    with pytest.raises(InputError, match="pass date_format='excel'"):
        read_covariates(rows)
    assert read_covariates(rows, date_format="excel")["time"][0] == pd.Timestamp("2019-04-25")


LABS = pd.DataFrame(
    {
        "subject": 1,
        "time": range(5),
        "code": "k",
        "value": ["5", "5", "5", "NEG", "5"],
        "unit": ["ng/mL", "ug/mL", "µg / L", "ng/mL", None],
    }
)


@pytest.mark.filterwarnings("ignore:.*joined to their code")
def test_units_are_told_apart_and_an_outcome_names_them_all():
    events = read_events(LABS, value="value")
    assert events["code"].tolist() == ["k [ng/ml]", "k [ug/ml]", "k [ng/ml]", "k=neg", "k"]
    assert build_cohort(events, "k", recurrent=True)["label"].tolist() == [True, True, False, True]
    assert set(read_events(LABS[:3], value="value", unit="")["code"]) == {"k"}


@pytest.mark.filterwarnings("ignore:.*read as their bound")
def test_the_two_sides_of_a_threshold_are_told_apart(tmp_path):
    events = labs(tmp_path, [">6", "<=6", "≤ 6", "<0.5", "90+"])
    assert events["code"].tolist() == ["k>", "k", "k", "k", "k"]
    assert events["value"].tolist() == [6, 6, 6, 0.5, 90]


def test_a_dataframe_keeps_its_bounds_and_never_pools():
    table = LABS[:3].drop(columns="unit")
    assert check_events(table.assign(value=[1.5, "<0.5", "90+"]))["value"].tolist() == [1.5, 0.5, 90]
    assert len(check_events(LABS.iloc[[0, 2, 4]])) == 3
    with pytest.raises(InputError, match="'k' are in several units"):
        check_events(LABS[:3])
    with pytest.raises(InputError, match="also has the other sign"):
        check_events(table.assign(value=[">6", "<=6", "7"]))


@pytest.mark.parametrize(
    ("text", "value", "word"),
    [
        ("POSITIVE.  Reported to the ward.", np.nan, "positive"),
        ("0-2", np.nan, "0-2"),
        ("S. aureus", np.nan, "s. aureus"),
        ("CIN1", np.nan, "cin1"),
        ("<1:40", np.nan, "<1:40"),
        ("2+", np.nan, "2+"),
        ("___", np.nan, ""),
        ("1e3", 1000, ""),
        ("1,200", 1200, ""),
        ("GREATER THAN 60.", 60, ""),
        ("<0.01.", 0.01, ""),
        ("12%", 12, ""),
    ],
)
def test_a_databases_results_in_text(text, value, word):
    results = database_results(pd.Series([np.nan]), pd.Series([text]))
    np.testing.assert_equal(results.loc[0, ["value", "word", "unread"]].tolist(), [value, word, False])


@pytest.mark.parametrize(("oldest", "kind"), [(">89", str), ("89+", object)])
def test_an_age_that_is_a_bound_is_that_number(oldest, kind):
    ages = pd.Series([*range(20, 89), oldest, "NA"], dtype=kind).to_frame("age")
    plain = pd.DataFrame({"age": [*range(20, 90), np.nan]})
    coding = learn_coding(ages)
    assert coding.columns == learn_coding(plain).columns
    np.testing.assert_array_equal(coding.positions(ages), coding.positions(plain))


def test_numbers_that_would_be_lost_as_categories_are_refused():
    with pytest.raises(InputError, match=r"'age' is read as categories.*to_numeric"):
        learn_coding(pd.DataFrame({"age": [*map(str, range(20, 89)), "unknown"]}))


def test_a_category_in_another_letter_case_is_that_category():
    coding = learn_coding(pd.DataFrame({"sex": ["Female", "Male"] * 5}))
    assert coding.positions(pd.DataFrame({"sex": ["male", "FEMALE", "Male"]})).flatten().tolist() == [1, 0, 1]


@pytest.mark.parametrize(("ours", "theirs"), [("007", 7), (7, "7.0"), ("ab1", "AB1")])
def test_covariates_that_spell_some_ids_differently_are_refused(ours, theirs):
    events = check_events(pd.DataFrame({"subject": [ours, 100, 200], "time": 1, "code": "x"}))
    with pytest.raises(InputError, match="spell a subject unlike the events in 1 of 3 rows"):
        check_covariates(pd.DataFrame({"subject": [theirs, 100, 200], "age": 50}), events)
    assert len(check_covariates(pd.DataFrame({"subject": [theirs, ours], "age": 50}), events)) == 2


def test_words_for_missing_are_no_ids_and_no_codes_but_sodium_is_a_code():
    rows = pd.DataFrame({"mrn": ["NULL", "NA", "a", "a"], "day": 1, "code": ["x", "x", "?", "Na"]})
    with pytest.warns(UserWarning, match="Dropped 2 of 4 rows") as caught:
        events = read_events(rows)
    assert len(caught) == 1
    assert events[["subject", "code"]].to_numpy().tolist() == [["NA", "x"], ["a", "Na"]]


@pytest.mark.filterwarnings("ignore:.*Left out rows")
def test_rows_that_are_not_data_are_counted_in_every_shard(tmp_path):
    for number in (1, 2):
        (tmp_path / f"{number}.csv").write_text("subject,time,code\na,1,x\n,,\na,2,y\nTotal,3,\n")
    assert read_events(tmp_path).attrs["reading"]["rows_left_out"] == {"empty": 2, "total": 2}


def test_the_two_sides_of_a_threshold_in_different_files(tmp_path):
    for number, result in enumerate([">6", "<=6"]):
        rows = pd.DataFrame({"subject_id": [1], "time": "2020-01-01", "code": "LAB//1", "text_value": result})
        rows.to_parquet(tmp_path / f"{number}.parquet")
    assert read_events(tmp_path, include="measurements")["code"].tolist() == ["LAB//1", "LAB//1>"]
    with pytest.raises(InputError, match="on both sides of 6, in different files"):
        read_events(tmp_path, value="text_value")
