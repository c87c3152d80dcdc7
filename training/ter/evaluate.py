"""The tables of `vitalmend evaluate ter`. Every TER figure comes through the served ONNX file."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vitalmend.models.ter.runner import TerEmbedder
from vitalmend.stream.readings import InputError
from vitalmend.training.cards import markdown_table
from vitalmend.training.people import Record, is_listed
from vitalmend.training.ter import benchmark, methods, speed, unlabelled
from vitalmend.training.ter.probes import METRICS
from vitalmend.training.ter.selection import Scores, select

HAND, NESTED = "Hand features", "TER, nested selection"
_NEEDS = {
    "unlabelled": (),
    **dict.fromkeys(("tasks", "history", "budget"), (benchmark.WINDOWS, benchmark.LABELS)),
    "meals": (benchmark.MEALS,),
    "speed": (),
}
_EVERYONE = "everyone"
_BUDGETS = (1, 2, 5, 10)  # labelled subjects of each class


class Table(NamedTuple):
    name: str
    title: str
    header: Sequence[str]
    rows: Mapping[str, Sequence[float]]

    def markdown(self) -> str:
        rows = [
            (label, *("" if np.isnan(value) else f"{value:.1f}" for value in values))
            for label, values in self.rows.items()
        ]
        return f"## {self.title}\n\n{markdown_table(self.header, rows)}"

    def write_csv(self, folder: Path) -> None:
        with (folder / f"ter-{self.name}.csv").open("w", encoding="utf-8", newline="") as file:
            rows = ([label, *np.round(values, 3)] for label, values in self.rows.items())
            csv.writer(file).writerows([self.header, *rows])


def choose_sections(data: Path, asked: Sequence[str]) -> list[str]:
    """Those asked for or, with none, each that `data` has the files for."""
    missing = {s: [f for f in files if not (data / f).is_file()] for s, files in _NEEDS.items()}
    for section in asked:
        if missing[section]:
            raise InputError(f"`{section}` needs {data / missing[section][0]}")
    return [s for s in _NEEDS if s in asked or not (asked or missing[s])]


def _leads(table: str, leader: str, scores: Mapping[str, Scores]) -> Table:
    rows = {
        name: scores[leader].lead_over(other).ravel().tolist()
        for name, other in scores.items()
        if name not in (leader, NESTED)
    }
    header = ["Over", *(cell for metric in METRICS for cell in (metric, "from", "to"))]
    title = f"The lead of {leader}, with 95% bootstrap intervals over people"
    return Table(table, title, header, rows)


class Evaluation:
    def __init__(
        self,
        data: Path,
        records: Sequence[Record],
        candidates: Mapping[str, Sequence[TerEmbedder]],
        controls: Mapping[str, TerEmbedder],
        splits: Sequence[str],
        repeats: int,
    ) -> None:
        self._data, self._records, self._splits, self._repeats = data, records, splits, repeats
        self._models = {name: methods.joined(embedders) for name, embedders in candidates.items()}
        self._first = next(iter(candidates))
        self._embedder = candidates[self._first][0]
        self._methods: dict[str, methods.Method] = {
            **self._models,
            HAND: methods.hand_features,
            "Raw evidence": methods.raw_evidence,
            "Mean–max pooling": methods.mean_max(self._embedder),
            "Before the outlet": methods.before_outlet(self._embedder),
            **{name: methods.served(embedder) for name, embedder in controls.items()},
        }

    def tables(self, sections: Sequence[str]) -> Iterator[Table]:
        for section in sections:
            yield from getattr(self, f"_{section}")()

    def _unlabelled(self) -> Iterator[Table]:
        for split, fitted, scored in self._comparisons():
            fit_weeks, weeks = map(unlabelled.weeks, (fitted, scored))
            fit_days, days = map(unlabelled.days, (fitted, scored))
            earlier, later = unlabelled.halves(days) if split == _EVERYONE else (fit_days, days)
            if not (earlier.queries and later.queries):
                raise InputError(
                    f"{self._data} has too little glucose for the `{split}` table, which needs a "
                    "whole day to fit on and another to score"
                )
            rows = {
                name: [
                    *unlabelled.next_week(method, fit_weeks, weeks),
                    *unlabelled.same_person(method, weeks),
                    unlabelled.transfer_error(method, earlier, later),
                    *unlabelled.drift(method, days),
                ]
                for name, method in self._methods.items()
            }
            header = (
                *("Method", *(f"Next week's {outcome}, R²" for outcome in unlabelled.OUTCOMES)),
                *("Same person, top 1", "Same person, mAP", "Evidence error"),
                *("Drift, 30% lost", "Drift, 15 minutes"),
            )
            title = (
                f"Without labels, ×100: {split}, {len(days.queries)} days and "
                f"{len(weeks.queries)} weeks (people: {len(set(days.people))} and "
                f"{len(set(weeks.people))})"
            )
            percent = {name: [100 * value for value in row] for name, row in rows.items()}
            yield Table(f"unlabelled-{split}", title, header, percent)

    def _comparisons(self) -> list[tuple[str, Sequence[Record], Sequence[Record]]]:
        """Each table's name, whom its readers are fitted on, and whom it scores.

        Where a hash splits too few subjects, earlier days are fitted on and later ones scored.
        """
        fitted = self._of("train")
        scored = {split: self._of(split) for split in self._splits or ("val", "test")}
        if not (self._splits or is_listed(self._data)):
            scored = {split: own for split, own in scored.items() if len(own) > 1 and fitted}
        if not scored:
            return [(_EVERYONE, [], self._records)]
        return [(split, fitted, own) for split, own in scored.items()]

    def _of(self, split: str) -> list[Record]:
        return [record for record in self._records if record.split == split]

    @cached_property
    def _labelled(self) -> benchmark.Tasks:
        return benchmark.Tasks(self._data, self._records, self._repeats)

    def _mean(self, name: str, days: int, per_class: int | None) -> list[float]:
        vectors = self._labelled.vectors(self._methods[name], days)
        return list(self._labelled.validation.score(vectors, per_class, resample=False).mean)

    def _tasks(self) -> Iterator[Table]:
        validation = self._labelled.validation
        vectors = {name: self._labelled.vectors(method) for name, method in self._methods.items()}
        scores = {name: validation.score(own) for name, own in vectors.items()}
        leaders = {"lead": self._first}
        if len(self._models) > 1:
            inner = [validation.inner_scores(vectors[name]) for name in self._models]
            nested, picks = select([scores[name] for name in self._models], inner)
            scores, leaders["nested-lead"] = {NESTED: nested, **scores}, NESTED
            shares = {name: [100 * (picks == n).mean()] for n, name in enumerate(self._models)}
            title = f"Nested selection among {len(shares)} candidates"
            yield Table("picks", title, ("Candidate", "Outer folds that pick it, %"), shares)
        rows = {name: list(own.mean) for name, own in scores.items()}
        title = f"Mean of the {len(validation.tasks)} tasks"
        yield Table("tasks", title, ("Method", *METRICS), rows)
        yield from (_leads(table, leader, scores) for table, leader in leaders.items())
        by_task = np.stack([own.by_task for own in scores.values()], axis=-1)
        for index, metric in enumerate(METRICS):
            rows = dict(zip(validation.tasks, by_task[:, index].tolist(), strict=True))
            yield Table(metric.lower(), f"{metric} by task", ("Task", *scores), rows)

    def _beside_hand(self, days: int = 7, per_class: int | None = None) -> list[float]:
        return [*self._mean(self._first, days, per_class), *self._mean(HAND, days, per_class)]

    def _paired_header(self, first: str) -> list[str]:
        return [first, *(f"{name}, {metric}" for name in ("TER", HAND) for metric in METRICS)]

    def _history(self) -> Iterator[Table]:
        rows = {str(days): self._beside_hand(days) for days in range(1, 8)}
        yield Table("history", "By history length", self._paired_header("Days of history"), rows)

    def _budget(self) -> Iterator[Table]:
        rows = {str(count or "all"): self._beside_hand(7, count) for count in (*_BUDGETS, None)}
        header = self._paired_header("Labelled subjects a class")
        yield Table("budget", "By label budget", header, rows)

    def _meals(self) -> Iterator[Table]:
        meals = benchmark.Meals(self._data, self._records)
        for with_context, inputs in ((False, "alone"), (True, "with the last hour and the meal")):
            compared = {"No vector": None, **self._methods}
            rows = {name: meals.score(method, with_context) for name, method in compared.items()}
            title = f"Mean absolute error on {len(meals.queries):,} meals, the vector {inputs}"
            name = "meals-context" if with_context else "meals"
            yield Table(name, title, ("Method", *benchmark.RESPONSES), rows)

    def _speed(self) -> Iterator[Table]:
        ways = (speed.STREAMS, True), (speed.STREAMS, False), (1, True)
        rows = {
            str(cadence): [speed.microseconds(self._embedder, records, *way) for way in ways]
            for cadence, records in speed.streams_by_cadence(self._records).items()
        }
        header = ("Minutes between readings", "In a batch", "In a batch, no cache", "Alone")
        if rows:
            yield Table("speed", "CPU microseconds per hourly update", header, rows)
