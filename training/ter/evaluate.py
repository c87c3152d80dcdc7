"""The tables of `vitalmend evaluate ter`. Every TER figure comes through the served ONNX file."""

import csv
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vitalmend.models.ter.runner import TerEmbedder
from vitalmend.stream.readings import InputError
from vitalmend.training.cards import markdown_table
from vitalmend.training.people import Record
from vitalmend.training.ter import benchmark, methods, speed, unlabelled
from vitalmend.training.ter.probes import METRICS
from vitalmend.training.ter.recipe import Recipe
from vitalmend.training.ter.train import train

HAND = "Hand features"
_NEEDS = {
    "unlabelled": (),
    **dict.fromkeys(("tasks", "history", "budget"), (benchmark.WINDOWS, benchmark.LABELS)),
    "meals": (benchmark.MEALS,),
    "speed": (),
}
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


def train_controls(
    like: TerEmbedder, records: Sequence[Record], out: Path, device: str
) -> dict[str, TerEmbedder]:
    """Each differs from the model in one thing, and has its own outlet, trained in the same way."""
    recipe = Recipe(**json.loads(like.metadata["recipe"]))
    controls = {
        "Persistent reader": replace(recipe, reader="persistent"),
        "Untrained encoder": replace(recipe, steps=0),
    }
    embedders = {}
    for name, control in controls.items():
        folder = out / name.lower().replace(" ", "-")
        train([record for record in records if record.split == "train"], control, folder, device)
        embedders[name] = TerEmbedder(model_dir=folder)
    return embedders


class Evaluation:
    def __init__(
        self,
        data: Path,
        records: Sequence[Record],
        embedders: Sequence[TerEmbedder],
        controls: Mapping[str, TerEmbedder],
        splits: Sequence[str],
        repeats: int,
    ) -> None:
        self._data, self._records, self._splits, self._repeats = data, records, splits, repeats
        self._models = {embedder.model_name: methods.served(embedder) for embedder in embedders}
        self._embedder, self._first = embedders[0], embedders[0].model_name
        self._methods: dict[str, methods.Method] = {
            **self._models,
            HAND: methods.hand_features,
            "Raw evidence": methods.raw_evidence,
            "Mean–max pooling": methods.mean_max(embedders[0]),
            "Before the outlet": methods.before_outlet(embedders[0]),
            **{name: methods.served(embedder) for name, embedder in controls.items()},
        }
        self._scores = cache(self._score)

    def tables(self, sections: Sequence[str]) -> Iterator[Table]:
        for section in sections:
            yield from getattr(self, f"_{section}")()

    def _unlabelled(self) -> Iterator[Table]:
        fit_weeks, fit_days = self._windows("train")
        for split in self._splits:
            weeks, days = self._windows(split)
            rows = {
                name: [
                    *unlabelled.next_week(method, fit_weeks, weeks),
                    *unlabelled.same_person(method, weeks),
                    unlabelled.transfer_error(method, fit_days, days),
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
                f"Without labels, ×100: {len(set(days.people))} `{split}` people, "
                f"{len(weeks.queries)} weeks of {len(set(weeks.people))}"
            )
            percent = {name: [100 * value for value in row] for name, row in rows.items()}
            yield Table(f"unlabelled-{split}", title, header, percent)

    def _windows(self, split: str) -> tuple[unlabelled.Windows, unlabelled.Windows]:
        records = [record for record in self._records if record.split == split]
        days = unlabelled.days(records)
        if len(set(days.people)) < 2:
            raise InputError(f"{self._data} has under 2 `{split}` people with a day of glucose")
        return unlabelled.weeks(records), days

    @cached_property
    def _labelled(self) -> benchmark.Tasks:
        return benchmark.Tasks(self._data, self._records, self._repeats)

    def _score(self, name: str, days: int, per_class: int | None) -> benchmark.Scores:
        return self._labelled.score(self._methods[name], days, per_class)

    def _mean(self, name: str, days: int = 7, per_class: int | None = None) -> list[float]:
        return list(100 * np.mean(list(self._scores(name, days, per_class).values()), axis=0))

    def _tasks(self) -> Iterator[Table]:
        rows = {name: self._mean(name) for name in self._methods}
        if len(self._models) > 1:
            mean = np.mean([rows[name] for name in self._models], axis=0)
            rows = {f"TER, mean of {len(self._models)}": list(mean), **rows}
        scores = [self._scores(name, 7, None) for name in self._methods]
        yield Table("tasks", f"Mean of the {len(scores[0])} tasks", ("Method", *METRICS), rows)
        for index, metric in enumerate(METRICS):
            by_task = {task: [100 * own[task][index] for own in scores] for task in scores[0]}
            yield Table(metric.lower(), f"{metric} by task", ("Task", *self._methods), by_task)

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
