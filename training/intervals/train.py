"""Trains the model of missing time, which every installation serves as it is shipped.

python -m vitalmend.training.intervals.train DATA FILE
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from tqdm import tqdm

from vitalmend.models.durations import DAY_MS, MINUTE_MS
from vitalmend.models.missing_time import OVERSHOOT, network_inputs
from vitalmend.stream.clinical.burden import summarise
from vitalmend.stream.clinical.missing_time import find_gaps, measured_in
from vitalmend.stream.clinical.rules import rules_for
from vitalmend.stream.offline.series import Series
from vitalmend.training.cards import write_card
from vitalmend.training.intervals.stretches import as_points, readings_at, stretch_from
from vitalmend.training.people import Record, load_training_records
from vitalmend.training.weights import save_model, to_onnx

_WIDTH = 32
_BATCH = 1024
_KNOWN_SHARE = 0.85  # of a gap, that must have been measured for it to be an example
_SUMMARY = (
    "Gives the distribution of a gap's mean glucose, and of its share under any threshold, from "
    "its length, the readings at its edges and the period's measured figures. The `interval` of "
    "reports and burden rests on it. `vitalmend evaluate intervals` scores it."
)
_LIMITS = "It assumes that readings go missing for reasons that have nothing to do with glucose."

Floats = NDArray[np.floating]


class Network(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(features - 1, _WIDTH),
            nn.ReLU(),
            nn.Linear(_WIDTH, _WIDTH),
            nn.ReLU(),
            nn.Linear(_WIDTH, 4),
        )

    def forward(self, features: Tensor) -> Tensor:
        """The fields of `Contents`, as columns."""
        rough, scale = features[:, :1], features[:, 1:2]
        shift, spread, score, logit_spread = self.layers(features[:, 1:]).split(1, dim=1)
        logit_sd = logit_spread.clamp(-3, 5).exp()
        columns = [rough + scale * shift, scale * spread.clamp(-3, 3).exp()]
        return torch.cat([*columns, score * (2 + logit_sd), logit_sd], dim=1)


def train(
    records: Sequence[Record], path: Path, stretches: int = 30_000, steps: int = 20_000
) -> None:
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    # By the root of a record's length, so that a few long ones do not make up the whole.
    weights = np.sqrt([len(record.series.times) for record in records])
    chosen = random.choice(len(records), stretches, p=weights / weights.sum())
    examples = [one for place in chosen for one in _examples(records[place].series, random)]
    features, log_means, shares = (
        torch.from_numpy(np.concatenate(part, dtype=np.float32))
        for part in zip(*examples, strict=True)
    )
    network = Network(features.shape[1])
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps)
    for _ in tqdm(range(steps), "missing time", disable=None):
        rows = torch.randint(len(features), [_BATCH])
        loss = _surprise(network(features[rows]), log_means[rows], shares[rows])
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()

    axes = {"features": {0: "rows"}, "contents": {0: "rows"}}
    model = to_onnx(network, {"features": features[:2]}, ["contents"], axes)
    save_model(model, path, {"kind": "missing-time"})
    facts = {
        "Parameters": f"{sum(parameter.numel() for parameter in network.parameters()):,}",
        "Command": "`python -m vitalmend.training.intervals.train DATA FILE`",
    }
    card = path.with_suffix(".md")
    write_card(card, "Missing glucose time", _SUMMARY, facts, records, {"Limits": _LIMITS})


def _examples(series: Series, random: np.random.Generator) -> Iterator[tuple[Floats, ...]]:
    """Hide parts of one stretch. Gives rows of features, with the true log mean and share."""
    wanted = int(DAY_MS * max(28 ** random.uniform(-0.4, 1), 1))
    latest = series.times.searchsorted(series.times[-1] - wanted, "right")
    whole = stretch_from(series, int(random.integers(max(latest, 1))), wanted)
    times, step = whole.times, int(whole.cadences[-1]) * MINUTE_MS
    period = np.array([[times[0], times[-1] + step]])
    hidden = _hidden(times, step, random)
    if hidden.all():
        return
    moved = {"hypo_l1": int(random.integers(55, 110)), "hyper_l1": int(random.integers(120, 260))}
    rules = rules_for("glucose", thresholds=moved if random.random() < 0.4 else None)
    seen, starts = readings_at(whole, ~hidden), np.zeros(1, np.intp)
    points = as_points(seen)
    measured = measured_in(summarise(points, starts, rules), rules)
    gaps, _, places = find_gaps(points, starts, period, measured)

    # A gap's hidden readings are those that follow the same number of seen ones.
    before, levels = seen.times.searchsorted(times[hidden]), whole.levels[hidden]
    counts, sums, *under = (
        np.bincount(before, values, len(seen.times) + 1)[places]
        for values in (None, levels, *(levels < measured.thresholds[:, None]))
    )
    known = counts * step / MINUTE_MS >= _KNOWN_SHARE * gaps.minutes
    features = network_inputs(gaps, measured.thresholds)[:, known]
    yield (
        features.reshape(-1, features.shape[-1]),
        np.tile(np.log(sums[known] / counts[known]), len(under)),
        (np.array(under)[:, known] / counts[known]).ravel(),
    )


def _hidden(times: NDArray[np.int64], step: int, random: np.random.Generator) -> NDArray[np.bool_]:
    """A few gaps, from one reading to nearly the whole stretch. Some lie at its ends."""
    span, hidden = times[-1] + step - times[0], np.zeros(len(times), bool)
    for _ in range(random.integers(1, 8)):
        length = step * (span / step) ** random.random()
        start = times[0] + (span - length) * np.clip(random.uniform(-0.15, 1.15), 0, 1)
        hidden |= (times >= start) & (times < start + length)
    if random.random() < 0.1:  # a stream that has only just begun
        hidden[: -int(len(times) ** random.random())] = True
    return hidden


def _surprise(contents: Tensor, log_means: Tensor, shares: Tensor) -> Tensor:
    """The negative log likelihood. A share of 0 or 1 stands for every logit past that end."""
    log_mean, log_mean_sd, logit, logit_sd = contents.unbind(1)
    of_mean = ((log_means - log_mean) / log_mean_sd).square() / 2 + log_mean_sd.log()
    score = (((shares + OVERSHOOT) / (1 + OVERSHOOT - shares)).log() - logit) / logit_sd
    at_an_end = -torch.special.log_ndtr(torch.where(shares == 0, score, -score))
    inside = score.square() / 2 + logit_sd.log()
    return (torch.where((shares == 0) | (shares == 1), at_an_end, inside) + of_mean / 4).mean()


if __name__ == "__main__":
    data, file = map(Path, sys.argv[1:])
    train(load_training_records(data, ["glucose"])[0], file)
