"""Measure whether repeating scarce labels helps the `default` encoder, and record the scores in results/repeats.csv.

    python benchmarks/repeats.py

The encoder is fitted on 6,000 training people of MEPS, with the labels of 100 who stayed in hospital in their second
year and of 100 who didn't. A logistic regression on its embeddings of those 200 is scored on the tuning people, since
the result chooses a setting. CYCLE_REPR_DATA names the folder that holds meps/.
"""

from pathlib import Path

from risk_tasks import KEYS, TASKS, RiskTask
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from cycle_repr import CycleEncoder
from cycle_repr._datasets.public import data_folder
from cycle_repr._studies.harness import record

PEOPLE = 6_000
LABELS_PER_CLASS = 100
SEEDS = 3


def auroc(train: RiskTask, tuning: RiskTask, repeat: bool, seed: int) -> float:
    people = train.cohort.sample(PEOPLE, random_state=seed)
    events = train.events[train.events["subject"].isin(people["subject"])]
    labels = people.groupby("label").head(LABELS_PER_CLASS)[KEYS]
    encoder = CycleEncoder(settings={"repeat_labels": repeat}, random_state=seed)
    encoder.fit(events, labels=labels, progress=False)
    probe = LogisticRegression(C=0.01).fit(encoder.transform(events, at=labels), labels["label"])
    scores = probe.decision_function(encoder.transform(tuning.events, at=tuning.cohort))
    return float(roc_auc_score(tuning.cohort["label"], scores))


def main() -> None:
    task = TASKS["admission"](data_folder() or Path())
    train = task.only("train")
    tuning = task.only("tuning")
    rows = [
        {"repeat_labels": repeat, "seed": seed, "auroc": auroc(train, tuning, repeat, seed)}
        for seed in range(SEEDS)
        for repeat in (True, False)
    ]
    print(record("repeats", rows).iloc[:, :3])


if __name__ == "__main__":
    main()
