"""Scores a filler and the baselines on every mask, cohort and cadence of one signal."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import polars as pl
from tqdm import tqdm

from vitalmend.models.queries import Filler
from vitalmend.stream.readings import InputError
from vitalmend.training.cair import recovery
from vitalmend.training.cair.baselines import CURVES, from_curve, kalman_smoother
from vitalmend.training.cair.scores import Method, error_sums, guess_all, served
from vitalmend.training.cair.tracks import Track
from vitalmend.training.cair.trials import MASKS, draws_for, trials_of

CLASSICAL = (*CURVES, "kalman")
_BURDEN_METHODS = ("cair", "linear", "akima")


@dataclass(frozen=True)
class Results:
    sums: pl.DataFrame  # of errors: by record, mask, method and band of gap lengths
    recoveries: pl.DataFrame  # by trial and method; empty for a signal with no burden metrics


def evaluate(
    tracks: Sequence[Track],
    filler: Filler,
    masks: Collection[str] = tuple(MASKS),
    baselines: Collection[str] = CLASSICAL,
    saits: Mapping[int, Method] | None = None,
    seed: int = 0,
) -> Results:
    """`saits` holds that baseline, by the cadence that it was trained for."""
    cohorts: dict[tuple[int, str], list[Track]] = defaultdict(list)
    for track in tracks:
        cohorts[track.cadence, track.cohort].append(track)
    signal = tracks[0].signal
    sums: list[dict[str, object]] = []
    recoveries: list[dict[str, object]] = []
    bar = tqdm(total=len(tracks) * len(masks), desc=signal, unit="record", disable=None)
    for (cadence, name), cohort in cohorts.items():
        methods = _methods(cohort, filler, baselines)
        if saits and cadence in saits:
            methods["saits"] = saits[cadence]
        for mask in masks:
            draws = draws_for(cohort, mask)
            for number, track in enumerate(cohort):
                bar.update()
                if not (trials := list(trials_of(track, mask, draws, seed))):
                    continue
                place = {"signal": signal, "cadence": cadence, "cohort": name, "mask": mask}
                place |= {"person": track.person, "record": number}
                guesses = {method: guess_all(trials, fill) for method, fill in methods.items()}
                for method, answers in guesses.items():
                    sums += [{**place, "method": method, **s} for s in error_sums(trials, answers)]
                if signal in recovery.METRICS and mask in recovery.BURDEN_MASKS:
                    compared = {m: guesses[m] for m in _BURDEN_METHODS if m in guesses}
                    recoveries += [place | row for row in recovery.recoveries(trials, compared)]
    bar.close()
    if not sums:
        raise InputError(f"the masks {', '.join(masks)} find nothing to hide in {signal}")
    return Results(pl.DataFrame(sums), pl.DataFrame(recoveries))


def _methods(
    cohort: Sequence[Track], filler: Filler, baselines: Collection[str]
) -> dict[str, Method]:
    methods = {"cair": served(filler)}
    usable = filler.companions(cohort[0].signal)
    if any(name in track.companions for track in cohort for name in usable):
        methods["cair_alone"] = served(filler, alone=True)
    curves = {name: CURVES[name] for name in CURVES if name in baselines or name == "linear"}
    if "kalman" in baselines:
        curves["kalman"] = kalman_smoother(cohort)
    return methods | {name: from_curve(curve) for name, curve in curves.items()}
