"""`fit-risk` and `predict` give what `RiskModel` gives."""

import signal
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from cycle_repr import CycleEncoder, RiskModel, build_cohort
from cycle_repr._cli import inputs
from cycle_repr._training import loop

TUNING = "--max-steps 3 --set members=2"


@pytest.fixture(scope="module")
def events(simulated):
    return simulated[simulated["subject"] < "0060"]


@pytest.fixture(scope="module")
def cohort(events):
    rows = build_cohort(events, "any_visit", horizon="90D").sample(frac=1, random_state=0, ignore_index=True)
    return rows.assign(age=40.5 + rows.index % 30, ward=np.where(rows.index % 2, "07", "ICU"))


@pytest.fixture(scope="module")
def fitted(events, cohort, trained):
    model = RiskModel(trained, max_steps=3, settings={"members": 2})
    return model.fit(events, cohort, covariates=["age", "ward"], progress=False)


@pytest.fixture
def files(workspace, events, cohort, fitted):
    events.to_parquet("few.parquet")
    cohort.to_csv("cohort.csv", index=False)
    fitted.save("risk")


def test_from_a_saved_encoder_with_columns_of_the_cohort(files, run, events, cohort, fitted):
    horizon = cohort.attrs["definition"]["horizon"].removesuffix(" days")  # which a file doesn't record
    own = "--cohort cohort.csv --covariate-columns age,ward"
    run(f"fit-risk few.parquet {own} --encoder model {TUNING} --set horizon_days={horizon} --out new")
    rows = {"at": cohort, "covariates": ["age", "ward"]}
    np.testing.assert_allclose(RiskModel.load("new").predict(events, **rows), fitted.predict(events, **rows), atol=1e-6)


def test_risks_keep_the_cohort_s_order_and_explanations_add_up(files, run, monkeypatch, events, cohort, fitted):
    at = cohort[cohort["ward"] == "07"].iloc[[*range(20), 0]]  # a repeated row, and wards that look like numbers
    at.drop(columns="label").to_csv("at.csv", index=False)
    monkeypatch.setattr(inputs, "stream_events", partial(inputs.stream_events, batch_rows=len(events) // 2))
    run("predict risk few.parquet --at at.csv --out risks.parquet --explain why.parquet --by visit")
    keys, why = ["subject", "prediction_time"], pd.read_parquet("why.parquet")
    risks = pd.read_parquet("risks.parquet").set_index(keys)["risk"]
    pd.testing.assert_series_equal(risks, fitted.predict(events, at=at, covariates=["age", "ward"]), atol=1e-6)
    totals = why.groupby(keys)["contribution"].sum() + why["base"][0]
    np.testing.assert_allclose(totals[risks.index], logit(risks), atol=1e-4)
    assert why["feature"].str.startswith("visit ").any()


def test_ctrl_c_in_either_stage_resumes(files, run, monkeypatch, events):
    line = f"fit-risk few.parquet --outcome I10 --recurrent --dim 8 --encoder-steps 3 {TUNING} --checkpoint c --out new"
    rate = loop.learning_rate_at
    with monkeypatch.context() as patch:
        patch.setattr(loop, "learning_rate_at", lambda p, i: (i == 2 and signal.raise_signal(2)) or rate(p, i))
        assert "Fine-tuning had not begun" in run(line, 130).err
        assert "Saved the unfinished model to new, after 2 steps" in run(line, 130).err
    run(line)
    whole = RiskModel(CycleEncoder(dim=8, max_steps=3), max_steps=3, settings={"members": 2})
    whole.fit(events, build_cohort(events, "I10", recurrent=True), progress=False)
    run("predict new few.parquet --out risks.csv")
    np.testing.assert_allclose(pd.read_csv("risks.csv")["risk"], whole.predict(events), atol=1e-6)


def test_slips_are_caught_before_the_events_are_read(files, refused):
    fit, predict = "fit-risk absent.csv --out", "predict risk absent.csv --at cohort.csv --out"
    for line, cause in {
        f"{fit} new": "Say what to predict",
        f"{fit} model --outcome death": "Won't replace the CycleEncoder",
        f"{fit} new --outcome death --set max_visits=3": "--encoder-set",
        f"{fit} new --outcome death --set members=1": "members",
        f"{fit} new --outcome death --encoder model --dim 8": "already trained",
        f"{fit} new --cohort cohort.csv --covariate-columns sex": "['sex'] are missing",
        f"{predict} cohort.csv": "also an input",
        f"{predict} risks.csv --explain risks.csv": "would both write",
        f"{predict} risks.txt --explain why.csv": "which format",
        f"{predict} risks.csv --by visit": "Add --explain",
        "predict risk absent.csv --out risks.csv": "['age', 'ward'] are missing",
        "predict model absent.csv --out risks.csv": "not 'RiskModel'",
    }.items():
        assert cause in refused(line)


def test_a_code_that_a_spreadsheet_would_run_is_not_written_as_csv(files, refused, events, cohort):
    events.assign(code="=1+1", system="").to_parquet("odd.parquet")
    cohort[:3].to_csv("at.csv", index=False)
    assert "a code or covariate starts" in refused("predict risk odd.parquet --at at.csv --out r.csv --explain why.csv")
    assert not Path("r.csv").exists()
    assert not Path("why.csv").exists()


def test_a_kind_of_event_that_was_not_read_is_pointed_out(files, run, events):
    CycleEncoder(dim=8, max_steps=0).fit(pd.concat([events, events.assign(system="drug")])).save("drugs")
    assert "fitted with drugs, but there are none" in run("embed drugs few.parquet --out z.csv").err
