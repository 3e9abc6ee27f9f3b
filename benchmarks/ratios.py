"""Time each feature beside a floor, on a small simulated input and one ten times as large, for results/ratios.csv.

    python benchmarks/ratios.py [--only WORD ...] [--no-record]

A floor is the least that the job could cost, or a plainer job on the same input. Run this on an idle machine.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from simulated import cohort_of, histories, mixed_table, write_mimic
from timing import in_fresh_process, peak_gb, seconds

from cycle_repr import (
    CoDi,
    CycleEncoder,
    HistoryGenerator,
    RiskModel,
    build_cohort,
    evaluate,
    evaluate_histories,
    evaluate_table,
    read_events,
    read_table,
)
from cycle_repr._studies.harness import record

ISO = "%Y-%m-%d %H:%M:%S"
AM_PM = "%m/%d/%Y %I:%M:%S %p"
LONG_HISTORY = 300  # visits
SHORT_HISTORY = 5
TIMING_BUDGET = 2.0  # seconds, within which a quick call is repeated
MOST_REPEATS = 20


class Race(NamedTuple):
    """A call of ours and its floor, ready to be timed."""

    ours: Callable[[], object]
    floor: Callable[[], object]
    work: float = 1.0  # how much more ours produces than the floor does


def fitted_encoder() -> CycleEncoder:
    """As wide as the default preset makes it for data the size of MEPS. Speed doesn't depend on its weights."""
    return CycleEncoder(dim=192, max_steps=0).fit(histories(2_000), progress=False)


def fitted_risk_model() -> RiskModel:
    events = histories(2_000)
    model = RiskModel(fitted_encoder(), max_steps=5)
    return model.fit(events, cohort_of(events), covariates=["age"], progress=False)


def fitted_synthesizer() -> CoDi:
    return CoDi(max_steps=20).fit(mixed_table(5_000, 15), progress=False)


def events_file(time_format: str, n_subjects: int, folder: Path) -> Race:
    path = folder / "events.csv"
    histories(n_subjects).to_csv(path, index=False, date_format=time_format)
    return Race(lambda: read_events(path), lambda: pd.read_csv(path, parse_dates=["time"], date_format=time_format))


def wide_file(n_rows: int, folder: Path) -> Race:
    path = folder / "table.csv"
    mixed_table(n_rows, 300).to_csv(path, index=False)
    return Race(lambda: read_table(path), lambda: pd.read_csv(path))


def mimic_folder(n_rows: int, folder: Path) -> Race:
    write_mimic(folder, n_rows)
    return Race(lambda: read_events(folder), lambda: [pd.read_csv(path) for path in folder.glob("hosp/*")])


def cohort_building(n_subjects: int, _: Path) -> Race:
    events = histories(n_subjects)
    return Race(lambda: build_cohort(events, "any_visit", horizon="30D"), lambda: events.sort_values(list(events)))


def embedding(n_subjects: int, _: Path) -> Race:
    encoder = fitted_encoder()
    events = histories(n_subjects)
    return Race(lambda: encoder.transform(events), lambda: events.sort_values(list(events)))


def predicting(n_subjects: int, _: Path) -> Race:
    encoder = fitted_encoder()
    model = fitted_risk_model()
    events = histories(n_subjects)
    cohort = cohort_of(events)
    return Race(lambda: model.predict(events, at=cohort, covariates=["age"]), lambda: encoder.transform(events))


def one_among_many(n_subjects: int, _: Path) -> Race:
    events = histories(n_subjects)
    predict = partial(fitted_risk_model().predict, at=cohort_of(events[events["subject"] == 7]), covariates=["age"])
    return Race(lambda: predict(events), lambda: predict(events[events["subject"] == 7]))


def explaining(n_subjects: int, _: Path) -> Race:
    model = fitted_risk_model()
    events = histories(n_subjects)
    cohort = cohort_of(events)
    return Race(
        lambda: model.explain(events, at=cohort, covariates=["age"]),
        lambda: model.predict(events, at=cohort, covariates=["age"]),
    )


def fitted_generator(n_visits: int, visits_each: int, steps: int) -> HistoryGenerator:
    events = histories(n_visits // visits_each, visits_each, n_codes=200)
    return HistoryGenerator(max_steps=steps).fit(events, progress=False)


def fitting_long_histories(n_visits: int, _: Path) -> Race:
    return Race(
        lambda: fitted_generator(n_visits, LONG_HISTORY, steps=1),
        lambda: fitted_generator(n_visits, SHORT_HISTORY, steps=1),
    )


def sampling_long_histories(n_visits: int, _: Path) -> Race:
    long = partial(fitted_generator(30_000, LONG_HISTORY, steps=50).sample, n_visits // LONG_HISTORY)
    short = partial(fitted_generator(30_000, SHORT_HISTORY, steps=50).sample, n_visits // SHORT_HISTORY)
    return Race(long, short, work=len(long().events) / len(short().events))


def sampling_rows(n_rows: int, folder: Path) -> Race:
    model = fitted_synthesizer()
    table = model.sample(n_rows)
    return Race(lambda: model.sample(n_rows), lambda: table.to_csv(folder / "table.csv"))


def sampling_given(n_rows: int, _: Path) -> Race:
    model = fitted_synthesizer()
    return Race(lambda: model.sample(n_rows, given={"column_14": "level 1"}), lambda: model.sample(n_rows))


def imputing(n_rows: int, _: Path) -> Race:
    model = fitted_synthesizer()
    table = mixed_table(n_rows, 15)
    return Race(lambda: model.impute(table), lambda: model.sample(n_rows))


def scoring_an_encoder(n_subjects: int, _: Path) -> Race:
    events = histories(n_subjects)
    cohort = cohort_of(events)
    encoder = CycleEncoder(max_steps=20)
    return Race(
        lambda: evaluate(events, cohort, encoder, fit_params={"progress": False}),
        lambda: encoder.fit(events, progress=False).transform(events),
    )


def scoring_a_table(n_rows: int, _: Path) -> Race:
    table = mixed_table(n_rows, 15)
    model = CoDi(max_steps=200)
    return Race(
        lambda: evaluate_table(table, model, fit_params={"progress": False}),
        lambda: model.fit(table, progress=False).sample(n_rows),
    )


def scoring_histories(n_subjects: int, _: Path) -> Race:
    events = histories(n_subjects, n_codes=200)
    model = HistoryGenerator(max_steps=50)
    return Race(
        lambda: evaluate_histories(events, model, fit_params={"progress": False}),
        lambda: model.fit(events, progress=False).sample(n_subjects),
    )


def command_and_script(command: str, script: str, folder: Path) -> Race:
    """Both start an interpreter, and import what they need."""
    run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
    return Race(
        lambda: run([sys.executable, "-m", "cycle_repr", *command.split()]),
        lambda: run([sys.executable, "-c", f"import cycle_repr as cr; {script}"]),
    )


def embed_command(n_subjects: int, folder: Path) -> Race:
    fitted_encoder().save(folder / "model")
    histories(n_subjects).to_csv(folder / "events.csv", index=False)
    script = "cr.CycleEncoder.load('model').transform(cr.read_events('events.csv')).to_parquet('z.parquet')"
    return command_and_script("embed model events.csv --out out.parquet", script, folder)


def predict_command(n_subjects: int, folder: Path) -> Race:
    fitted_risk_model().save(folder / "model")
    events = histories(n_subjects)
    events.to_csv(folder / "events.csv", index=False)
    cohort_of(events)[["subject", "age"]].to_csv(folder / "people.csv", index=False)
    inputs = "cr.read_events('events.csv'), covariates=cr.read_covariates('people.csv')"
    script = f"cr.RiskModel.load('model').predict({inputs}).to_csv('risks.csv')"
    return command_and_script("predict model events.csv --covariates people.csv --out out.csv", script, folder)


def synthesize_command(n_rows: int, folder: Path) -> Race:
    fitted_synthesizer().save(folder / "model")
    script = f"cr.CoDi.load('model').sample({n_rows}).to_csv('rows.csv')"
    return command_and_script(f"synthesize model --rows {n_rows} --out out.csv", script, folder)


class Case(NamedTuple):
    call: str
    floor: str
    prepare: Callable[[int, Path], Race]
    small: int  # the larger input is ten times this
    unit: str


CASES = [
    Case("read_events, ISO times", "read_csv given the format", partial(events_file, ISO), 10_000, "subjects"),
    Case("read_events, AM/PM times", "read_csv given the format", partial(events_file, AM_PM), 10_000, "subjects"),
    Case("read_events, MIMIC's layout", "read_csv of both files", mimic_folder, 640_000, "diagnoses"),
    Case("read_table, 300 columns", "read_csv", wide_file, 3_000, "rows"),
    Case("build_cohort", "sorting the events", cohort_building, 20_000, "subjects"),
    Case("transform", "sorting the events", embedding, 20_000, "subjects"),
    Case("predict", "transform", predicting, 5_000, "subjects"),
    Case("predict, one patient", "filtering first", one_among_many, 34_000, "subjects"),
    Case("explain", "predict", explaining, 1_000, "subjects"),
    Case("HistoryGenerator.fit, 300 visits each", "5 visits each", fitting_long_histories, 15_000, "visits"),
    Case("HistoryGenerator.sample, 300 visits each", "5 visits each", sampling_long_histories, 30_000, "visits"),
    Case("CoDi.sample", "to_csv of those rows", sampling_rows, 20_000, "rows"),
    Case("CoDi.sample, given the last column", "CoDi.sample", sampling_given, 5_000, "rows"),
    Case("CoDi.impute", "CoDi.sample", imputing, 3_000, "rows"),
    Case("evaluate", "a brief fit and transform", scoring_an_encoder, 1_500, "subjects"),
    Case("evaluate_table", "a brief fit and sample", scoring_a_table, 2_000, "rows"),
    Case("evaluate_histories", "a brief fit and sample", scoring_histories, 1_000, "subjects"),
    Case("cycle-repr embed", "a script of the same calls", embed_command, 10_000, "subjects"),
    Case("cycle-repr predict", "a script of the same calls", predict_command, 3_000, "subjects"),
    Case("cycle-repr synthesize", "a script of the same calls", synthesize_command, 20_000, "rows"),
]


def best_seconds(work: Callable[[], object]) -> float:
    """The least time that `work` takes. A slow call is made once."""
    times = [seconds(work)]
    while sum(times) < TIMING_BUDGET and len(times) < MOST_REPEATS:
        times.append(seconds(work))
    return min(times)


def measure(case: Case) -> list[dict[str, object]]:
    """A row for each size. The memory is how far this process's peak has risen, inputs and floors included."""
    warnings.simplefilter("ignore")  # about the simulated data
    rows: list[dict[str, object]] = []
    start = peak_gb()
    for size in (case.small, 10 * case.small):
        with tempfile.TemporaryDirectory() as folder:
            race = case.prepare(size, Path(folder))
            ours = best_seconds(race.ours)
            floor = best_seconds(race.floor) * race.work
        labels = {"call": case.call, "floor": case.floor, "size": size, "unit": case.unit}
        costs = {"seconds": ours, "floor_seconds": floor, "ratio": ours / floor, "memory_gb": peak_gb() - start}
        rows.append(labels | {name: round(cost, 4) for name, cost in costs.items()})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="run the calls with one of these words")
    parser.add_argument("--no-record", action="store_true", help="print only, and leave results/ alone")
    options = parser.parse_args()
    rows = []
    for case in CASES:
        if any(word in case.call for word in options.only):
            print(f"Timing {case.call}", file=sys.stderr)
            rows += in_fresh_process(measure, case)
    table = pd.DataFrame(rows)
    growth = table["seconds"] / table.groupby("call")["seconds"].shift()
    print(table.assign(growth=growth.round(1)).to_string(index=False, na_rep=""))
    if not options.no_record:
        command = shlex.join(["python", "benchmarks/ratios.py", *sys.argv[1:]])
        record("ratios", table.assign(data="simulated"), command, key=["call", "size"])


if __name__ == "__main__":
    main()
