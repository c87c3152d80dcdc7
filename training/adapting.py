"""`--from`: trains an existing model further on a user's cohort, and keeps the better one."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from vitalmend.models.runtime import SHIPPED
from vitalmend.stream.readings import InputError
from vitalmend.training.checkpoints import replacing
from vitalmend.training.people import Record

_HELD_OUT_ONE_IN = 4


@dataclass(frozen=True)
class Comparison:
    """One error, of the starting and the adapted model, on people that were not fitted on."""

    model: Path
    measure: str
    people: int
    before: float
    after: float

    @property
    def improved(self) -> bool:
        return self.after < self.before

    def __str__(self) -> str:
        people = f"{self.people} held-out {'person' if self.people == 1 else 'people'}"
        return (
            f"{self.measure} on {people}: {self.before:.3f} before, {self.after:.3f} after. "
            f"{self.model} is the {'adapted' if self.improved else 'starting'} model."
        )


def starting_file(origin: str, name: str) -> Path:
    """The model file that `--from` means. As in `--model-dir`, a shipped one fills in."""
    if origin == "shipped":
        return SHIPPED / name
    folder = Path(origin)
    if not any(folder.glob("*.onnx")):
        raise InputError(f"--from takes `shipped` or a folder of models, and {origin} is neither")
    return folder / name if (folder / name).is_file() else SHIPPED / name


def hold_out(
    train: Sequence[Record], val: Sequence[Record], signal: str
) -> tuple[list[Record], list[Record]]:
    """The records to fit on, and those to compare on.

    The second are the `val` people's, topped up from `train` to a quarter of all who have `signal`.
    """
    known, held = ({r.person for r in part if r.series.signal == signal} for part in (train, val))
    if not known or len(known | held) < 2:
        raise InputError(
            f"--from holds people out, so it needs two or more `train` or `val` people's {signal}"
        )
    wanted = max(len(known | held) // _HELD_OUT_ONE_IN, 1)
    shuffled = sorted(known, key=lambda person: hashlib.sha256(person.encode()).digest()[::-1])
    held.update(shuffled[: max(wanted - len(held), 0)])
    records = [*train, *val]
    return (
        [record for record in train if record.person not in held],
        [record for record in records if record.person in held],
    )


def keep_better(
    start: Path,
    out: Path,
    adapt: Callable[[Path], object],
    error: Callable[[Path], float],
    measure: str,
    held_out: Sequence[Record],
) -> Comparison:
    """Put into `out` the model with the lower error, and its card.

    `adapt(folder)` trains from `start`, and writes a file of the same name into the folder.
    `error(folder)` scores the folder's model on `held_out`.
    """
    before = error(start.parent)
    adapted = out / "checkpoints" / "adapted" / start.name
    adapted.parent.mkdir(parents=True, exist_ok=True)
    adapt(adapted.parent)
    people = len({record.person for record in held_out})
    comparison = Comparison(out / start.name, measure, people, before, error(adapted.parent))
    kept = adapted if comparison.improved else start
    for file in (kept, kept.with_suffix(".md")):
        if file.is_file():
            with replacing(out / file.name) as partial:
                shutil.copyfile(file, partial)
    return comparison
