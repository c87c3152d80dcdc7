"""The library's keyword arguments. They are the commands' flags, and are checked as those are."""

import inspect
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta, tzinfo
from pathlib import Path
from typing import Any, Literal, TypedDict, TypeVar

from vitalmend.agent.settings.engine import ClinicalSettings, EngineSettings, ModelSettings
from vitalmend.agent.settings.files import FileSettings
from vitalmend.agent.settings.flags import Settings, checked
from vitalmend.models.runtime import Device, ModelError
from vitalmend.stream.clinical.rules import Profile
from vitalmend.stream.readings import InputError

AnyPath = str | os.PathLike[str]
Duration = str | float | timedelta  # such as "45m"; a number is minutes
Note = Callable[[str], object]

S = TypeVar("S", bound=Settings)


class InputWarning(UserWarning):
    """Rows were skipped, gaps were left, or something was assumed."""


class _Common(TypedDict, total=False):
    config: AnyPath | None
    tz: str | tzinfo | None
    unit: str | None


class _Models(_Common, total=False):
    device: Device
    model_dir: AnyPath | None


class _Clinical(_Models, total=False):
    max_gap: Duration
    profile: Profile
    thresholds: Mapping[str, float] | str


class MonitorOptions(_Clinical, total=False):
    low_soon_chance: float
    delay: Duration | None
    no_data_after: Duration | None
    max_skew: Duration
    max_streams: int


class ReadOptions(_Common, total=False):
    subject: str | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    decimal: Literal["point", "comma"] | None
    columns: Mapping[str, str] | str | None
    encoding: str | None
    on_note: Note | None


class EmbedOptions(ReadOptions, _Models, total=False):
    pass


class FillOptions(ReadOptions, _Clinical, total=False):
    pass


class ReplayOptions(ReadOptions, MonitorOptions, total=False):
    pass


class EmbedSettings(FileSettings, ModelSettings):
    pass


class FillSettings(FileSettings, ClinicalSettings):
    pass


class ReplaySettings(FileSettings, EngineSettings):
    pass


def settings_from(kind: type[S], options: Mapping[str, Any]) -> S:
    """Unlike a command, the library takes nothing from the environment."""
    for name in sorted(options.keys() - kind.model_fields.keys() - {"config", "on_note"}):
        raise TypeError(f"unexpected keyword argument {name!r}")
    flags = {
        name: _as_flag(name, value)
        for name, value in options.items()
        if name in kind.model_fields and value is not None
    }
    config = options.get("config")
    if config is not None and not Path(config).is_file():
        raise InputError(f"{config}: no such file of settings")
    return checked(kind, flags, config and Path(config), environment=False)


def _as_flag(name: str, value: object) -> object:
    if isinstance(value, timedelta):
        return value / timedelta(minutes=1)
    if isinstance(value, tzinfo) or name == "subject":
        return str(value)
    if name == "columns" and isinstance(value, Mapping):
        return ",".join(f"{role}={header}" for role, header in value.items())
    return value


def warn(note: str) -> None:
    """Give a note as a warning that points at the line which called the library."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("vitalmend.", "contextlib")):
        frame, level = frame.f_back, level + 1
    warnings.warn(note, InputWarning, level)


@contextmanager
def input_errors() -> Iterator[None]:
    """Leave callers one error type to catch."""
    try:
        yield
    except ModelError as error:
        raise InputError(str(error)) from error
    except InputError as error:
        if "--" in str(error):
            error.add_note('In Python, a flag such as --date-order dmy is date_order="dmy".')
        raise
