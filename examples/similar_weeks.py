"""Finds the weeks most like a subject's latest, or fits a probe on labels of your own.

    vitalmend tail embeddings --once > embeddings.jsonl      # or: vitalmend embed FILE
    python examples/similar_weeks.py similar embeddings.jsonl SUBJECT
    python examples/similar_weeks.py probe embeddings.jsonl labels.csv

labels.csv has the columns `subject` and `label`. This needs click and scikit-learn, and nothing
of vitalmend's.
"""

import csv
import json
from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, TextIO

import click
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

Embedding = dict[str, Any]

ENOUGH_COVERAGE = 0.7
_TEXT = click.File(encoding="utf-8-sig")


def read_embeddings(lines: Iterable[str], apart: timedelta) -> list[Embedding]:
    """Each subject's well-covered embeddings, newest first and at least `apart` from each other."""
    newest: dict[tuple[str, datetime], Embedding] = {}
    for message in (json.loads(line) for line in lines if line.strip()):
        key = message["subject"], datetime.fromisoformat(message["time"])
        if key not in newest or newest[key]["revision"] < message["revision"]:
            newest[key] = message
    if len(models := {message["model"] for message in newest.values()}) > 1:
        raise click.ClickException(f"vectors of {' and '.join(sorted(models))} are not comparable")

    kept: list[Embedding] = []
    earliest: dict[str, datetime] = {}
    for (subject, time), message in sorted(newest.items(), reverse=True):
        spaced = subject not in earliest or earliest[subject] - time >= apart
        if spaced and message["coverage"] >= ENOUGH_COVERAGE:
            kept.append(message)
            earliest[subject] = time
    return kept


@click.group(help=__doc__.splitlines()[0])
def main() -> None:
    pass


@main.command()
@click.argument("embeddings", type=_TEXT)
@click.argument("subject")
@click.option("--count", type=click.IntRange(1), default=5, show_default=True)
def similar(embeddings: TextIO, subject: str, count: int) -> None:
    """Print the weeks nearest to SUBJECT's latest, with their distances."""
    # An hour-old vector shares nearly all its readings with the latest, so it would always win.
    weeks = read_embeddings(embeddings, apart=timedelta(days=7))
    subjects = [week["subject"] for week in weeks]
    if subject not in subjects:
        raise click.ClickException(f"{subject} has no well-covered embedding")
    latest = subjects.index(subject)
    vectors = StandardScaler().fit_transform([week["vector"] for week in weeks])
    distances = np.linalg.norm(vectors - vectors[latest], axis=1)
    for row in [row for row in distances.argsort() if row != latest][:count]:
        click.echo(f"{distances[row]:.2f}\t{weeks[row]['subject']}\t{weeks[row]['time']}")


@main.command()
@click.argument("embeddings", type=_TEXT)
@click.argument("labels", type=_TEXT)
def probe(embeddings: TextIO, labels: TextIO) -> None:
    """Cross-validate a logistic regression, then label the subjects that LABELS lacks."""
    table = csv.DictReader(labels, restval="")
    if not {"subject", "label"} <= set(table.fieldnames or ()):
        raise click.ClickException("the labels need the comma-separated columns subject and label")
    label_of = {
        row["subject"].strip(): row["label"].strip() for row in table if row["label"].strip()
    }
    days = read_embeddings(embeddings, apart=timedelta(days=1))
    known = [day for day in days if day["subject"] in label_of]
    vectors, subjects = [day["vector"] for day in known], [day["subject"] for day in known]
    sizes = Counter(label_of[subject] for subject in set(subjects))
    if len(sizes) < 2 or min(sizes.values()) < 2:
        raise click.ClickException("a probe needs two labels, each with two embedded subjects")

    # One person's days are alike, so they must never be on both sides of a fold.
    model = make_pipeline(StandardScaler(), LogisticRegression())
    truth = [label_of[subject] for subject in subjects]
    folds = StratifiedGroupKFold(min(5, *sizes.values()))
    guessed = cross_val_predict(model, vectors, truth, groups=subjects, cv=folds)
    click.echo(
        f"balanced accuracy on unseen subjects: {balanced_accuracy_score(truth, guessed):.2f}"
    )

    model.fit(vectors, truth)
    latest = {day["subject"]: day for day in reversed(days) if day["subject"] not in label_of}
    for subject, day in latest.items():
        chances = model.predict_proba([day["vector"]])[0]
        click.echo(f"{subject}\t{model.classes_[chances.argmax()]}\t{chances.max():.2f}")


if __name__ == "__main__":
    main()
