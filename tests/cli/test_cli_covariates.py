"""`--covariates` gives a model what `covariates=` does, wherever the columns come from."""

from functools import partial

import pandas as pd
import pytest

from cycle_repr import CycleEncoder, InputError, read_covariates
from cycle_repr._cli import inputs
from cycle_repr._cli.inputs import InputFiles
from cycle_repr._cli.options import CovariateOptions, Reading
from cycle_repr._datasets.covariates import covariates_of_rows
from cycle_repr._sequences.coding import learn_coding


@pytest.fixture(scope="module")
def people(simulated):
    subjects = simulated["subject"].unique()[:300]
    return pd.DataFrame({"subject": subjects, "age": [40.5, 60.0, 81.0] * 100, "ward": ["07", "ICU"] * 150})


def test_fit_and_embed_in_batches_of_which_some_have_no_covariates(run, refused, simulated, people, monkeypatch):
    simulated.to_parquet("events.parquet")
    people.assign(born="01/02/1950").to_csv("people.csv", index=False)
    run("fit events.parquet --covariates people.csv --covariate-columns age,ward --dim 16 --max-steps 2 --out new")
    encoder, few = CycleEncoder.load("new"), people[people["ward"] == "07"]  # whose wards now look like numbers
    few.rename(columns=str.upper).to_csv("few.csv", index=False)
    monkeypatch.setattr(inputs, "stream_events", partial(inputs.stream_events, batch_rows=len(simulated) // 3))
    assert "subjects have no covariates" in run("embed new events.parquet --covariates few.csv --out z.parquet").err
    with pytest.warns(UserWarning, match="no covariates"):
        expected = encoder.transform(simulated, covariates=few)
    pd.testing.assert_frame_equal(pd.read_parquet("z.parquet").set_index("subject"), expected, atol=1e-5)
    assert "['age', 'ward'] are missing" in refused("embed new events.parquet --out z.csv")
    few.assign(subject="x" + few["subject"]).to_csv("few.csv", index=False)
    assert "None of these subjects" in refused("embed new events.parquet --covariates few.csv --out z.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--covariates absent.csv", "absent.csv"),
        ("--covariate-columns age", "['age'] are missing"),
        ("--covariates people.csv --covariate-columns age,sex", "['sex'] are missing"),
        ("--covariates people.csv --covariate-reading when=x", "must be one of"),
        ("--covariates people.csv --covariate-reading time", "has no value"),
        ("--covariate-reading time=x", "nothing to read"),
    ],
)
def test_mistakes_are_found_before_the_events_are_read(refused, people, options, message):
    people.to_csv("people.csv", index=False)
    assert message in refused(f"fit unread.csv {options} --out new")


def covariates_of(events, options, cohort=None, **reading):
    return InputFiles([events], Reading(**reading), options, cohort=cohort, labelled=False).read().covariates


def test_one_extract_can_be_both_events_and_covariates(tmp_path):
    path = tmp_path / "stays.csv"
    path.write_text("who,stay,dx,age\n1,10,I10,70\n1,12,I50,71\n")
    table = covariates_of(
        path, CovariateOptions(path, ["age"]), subject="who", time="stay", code=["dx"], system="icd10"
    )
    assert table.to_dict("list") == {"subject": ["1", "1"], "time": [10, 12], "age": [70, 71]}
    with pytest.raises(InputError, match="--covariate-reading subject=VALUE"):
        covariates_of(path, CovariateOptions(path))


def test_a_database_gives_the_age_at_each_prediction_time(real_data, tmp_path):
    folder = real_data / "mimic4_demo"
    first = inputs.read_events(folder).iloc[0]
    times = [first["time"], first["time"] + pd.Timedelta(days=1461)]
    cohort = tmp_path / "cohort.csv"
    pd.DataFrame({"subject": first["subject"], "prediction_time": times, "bed": [1, 2]}).to_csv(cohort, index=False)
    table = covariates_of(folder, CovariateOptions(folder, ["age,sex,bed"]), cohort)
    assert table["age"].diff()[1] == pytest.approx(4)
    assert table["bed"].tolist() == [1, 2]
    assert table["sex"].isin(["F", "M"]).all()


def test_a_database_gives_the_age_at_a_time_after_entry(real_data):
    folder = real_data / "mimic4_demo"
    (batch,) = InputFiles([folder], Reading(), CovariateOptions(folder), labelled=False).stream("", when="400D")
    expected = covariates_of_rows(read_covariates(folder, at=batch.cohort), batch.cohort)
    pd.testing.assert_frame_equal(covariates_of_rows(batch.covariates, batch.cohort), expected)


def test_files_as_a_spreadsheet_saves_them(tmp_path):
    events, people, cohort = (tmp_path / name for name in ("events.csv", "people.csv", "cohort.csv"))
    events.write_text("subject,time,code\n1,43500,a\n")
    people.write_text("subject,time,age,\n1,2019-01-01,70,\n2,2019-01-01,80,\n")
    cohort.write_text("subject,prediction_time,label,bed\n1,43580,1,\n")
    assert list(covariates_of(events, CovariateOptions(people))) == ["subject", "time", "age"]
    options = CovariateOptions(people, ["age,bed"])
    with pytest.warns(UserWarning, match=r"\['bed'\] are blank in every row"):
        table = covariates_of(events, options, cohort, date_format="excel")
    assert table[["time", "age"]].to_numpy().tolist() == [[pd.Timestamp("2019-04-25"), 70]]
    with pytest.warns(UserWarning, match="blank"), pytest.raises(InputError, match="pass date_format='excel'"):
        covariates_of(events, options, cohort)


def test_a_category_that_is_spelled_another_way_is_matched():
    coding = learn_coding(pd.DataFrame({"ward": ["S\u00fcd", "ICU"] * 5}))
    assert coding.positions(pd.DataFrame({"ward": ["ICU", "Su\u0308d"]})).flatten().tolist() == [0, 1]
    assert coding.positions(pd.DataFrame({"ward": ["icu", "ICU"]})).flatten().tolist() == [0, 0]
