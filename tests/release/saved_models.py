"""Small models on simulated data, as the releases saved them, beside what they gave.

To pin a model, save it in the current format's folder with `keep`, from the release's own code. Never remake one.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from cycle_repr import CoDi, CycleEncoder, HistoryGenerator, RiskModel

HERE = Path(__file__).parent
KINDS = {kind.__name__: kind for kind in (CycleEncoder, CoDi, RiskModel, HistoryGenerator)}
DRAWS = 1_000


def inputs(place):
    """The events of five subjects, and their covariates."""
    events = pd.read_parquet(place.parent / "simulated_events.parquet")
    if place.name.endswith("values"):
        events["value"] = np.arange(len(events)) % 7
    people = events[["subject"]].drop_duplicates().assign(age=60.0, sex="F")
    return events, people


def with_holes(place):
    """Twenty of a table model's own rows, each with one cell blanked."""
    rows = pd.read_parquet(place / "sample.parquet")[:20]
    return rows.mask(np.arange(20)[:, None] % rows.shape[1] == np.arange(rows.shape[1]))


def predictions(model, place):
    """What `model` must always give, by name."""
    events, people = inputs(place)
    if isinstance(model, CoDi) and model.preset == "default":
        return {"guess": model.impute(with_holes(place))}
    if isinstance(model, RiskModel):
        return {"predict": model.predict(events, covariates=people).to_frame()}
    if not isinstance(model, CycleEncoder):
        return {}
    if place.name.endswith("values"):
        return {
            "transform": model.transform(events, covariates=people),
            "forecast": model.forecast(events, ["I10", "I50"], covariates=people, horizon=["30D", "200D", "365D"]),
        }
    found = {"transform": model.transform(events)}
    if model.preset == "default":
        found["forecast"] = model.forecast(events, ["I10"])
    return found


def by_history(events, keys):
    """One row for each history: its length, its span and its last code."""
    histories = events.groupby(keys)
    days = (histories["time"].max() - histories["time"].min()).dt.days
    table = pd.DataFrame({"events": histories.size(), "days": days, "code": histories["code"].last().str[0]})
    return table.reset_index(drop=True)


def draws(model, place, random_state):
    """Tables of independent random rows from `model`, by name, whose distributions must stay."""
    events, people = inputs(place)
    if isinstance(model, CoDi):
        if model.preset == "paper":
            return {"sample": model.sample(DRAWS, random_state=random_state)}
        if not place.name.endswith("cascade"):
            sample = model.sample(DRAWS, random_state=random_state)
            blanks = sample[:0].reindex(range(DRAWS)).fillna({"circle": "B"})
            return {
                "sample": sample,
                "given": model.sample(DRAWS, given={"paid": 1_000}, random_state=random_state).drop(columns="paid"),
                "impute": model.impute(blanks, draws=1, random_state=random_state).reset_index(drop=True),
            }
        # The rows of one call share an order of the columns, so they aren't independent: take many small calls.
        seeds = range(1_000 * random_state, 1_000 * random_state + 100)
        sample = pd.concat([model.sample(4, random_state=seed) for seed in seeds], ignore_index=True)
        blanks = sample[:0].reindex(range(4)).fillna({"circle": "B"})
        filled = [model.impute(blanks, draws=1, random_state=seed) for seed in seeds]
        return {"sample": sample, "impute": pd.concat(filled, ignore_index=True)}
    if isinstance(model, HistoryGenerator):
        sample = model.sample(DRAWS, random_state=random_state)
        futures = model.extend(events, draws=DRAWS // 5, covariates=people, random_state=random_state)
        return {
            "events": by_history(sample.events, "subject"),
            "covariates": sample.covariates[["age", "sex"]],
            "extend": by_history(futures, ["subject", "draw"]),
        }
    if isinstance(model, CycleEncoder):
        first = events[events["subject"] == events["subject"].iloc[0]]
        covariates = people if place.name.endswith("values") else None
        vectors = model.sample(first, draws=DRAWS, covariates=covariates, random_state=random_state)
        return {"sample": vectors.iloc[:, :4].reset_index(drop=True)}
    return {}


def keep(model, place, **options):
    model.save(place, **options)
    for name, frame in draws(model, place, random_state=1).items():
        frame.to_parquet(place / f"{name}.parquet")
    for name, frame in predictions(model, place).items():
        frame.to_parquet(place / f"{name}.parquet")
