"""`vitalmend.replay`"""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from datetime import datetime
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Unpack, overload

import msgspec
import polars as pl

from vitalmend.agent.library.given import Data, Given, PathsOrPolars
from vitalmend.agent.library.models import kept
from vitalmend.agent.library.options import (
    AnyPath,
    ReplayOptions,
    ReplaySettings,
    input_errors,
    settings_from,
)
from vitalmend.agent.library.writing import check_not_an_input
from vitalmend.agent.settings.engine import ModelSettings
from vitalmend.stream.live.engine import Engine
from vitalmend.stream.messages import TOPIC_TYPES, Message, Output
from vitalmend.stream.offline.fills_ahead import FillsAhead
from vitalmend.stream.offline.message_tables import message_table
from vitalmend.stream.offline.playing import play
from vitalmend.stream.offline.zones import parse_time

if TYPE_CHECKING:
    import pandas as pd

Until = str | datetime | None


@overload
def replay(
    data: PathsOrPolars, *, until: Until = None, **options: Unpack[ReplayOptions]
) -> dict[str, pl.DataFrame]: ...
@overload
def replay(
    data: "pd.DataFrame", *, until: Until = None, **options: Unpack[ReplayOptions]
) -> "dict[str, pd.DataFrame]": ...
@overload
def replay(
    data: Data, *, out: AnyPath, until: Until = None, **options: Unpack[ReplayOptions]
) -> dict[str, int]: ...
@input_errors()
def replay(
    data: Data, *, out: AnyPath | None = None, until: Until = None, **options: Unpack[ReplayOptions]
) -> dict[str, Any]:
    """What the live agent would publish for a recording, as one table for each topic.

    If the readings say when they `arrived`, or `until` is given, the clock and the timers run too.
    With `out`, each topic is written to that folder as JSON Lines, and its count is returned.
    """
    settings = settings_from(ReplaySettings, options)
    stop = None if until is None else parse_time("--until", until, whole_day=True)
    given = Given(data, settings, options.get("on_note"))
    recording = given.recording()
    engine = Engine(
        settings.engine_config(),
        FillsAhead(kept(ModelSettings.build_filler, settings), recording, settings.max_gap),
        kept(ModelSettings.build_embedder, settings),
        kept(ModelSettings.build_forecaster, settings),
    )
    played = play(engine, recording, None if stop is None else given.zones.instant(stop))
    outputs = chain([Output(rejected=recording.rejected)], played)
    if out is not None:
        for topic in TOPIC_TYPES:
            check_not_an_input(Path(out, f"{topic}.jsonl"), given.paths)
        return _write(outputs, Path(out))
    messages: dict[str, list[Message]] = {topic: [] for topic in TOPIC_TYPES}
    for output in outputs:
        for topic, own in messages.items():
            own += getattr(output, topic)
    return {
        topic: given.table(message_table(TOPIC_TYPES[topic], own))
        for topic, own in messages.items()
    }


def _write(outputs: Iterable[Output], folder: Path) -> dict[str, int]:
    """Earlier results in the folder stand until every new one is whole."""
    encode_lines = msgspec.json.Encoder().encode_lines
    counts = Counter(dict.fromkeys(TOPIC_TYPES, 0))
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".unfinished-", dir=folder) as unfinished:
        paths = {topic: Path(unfinished, f"{topic}.jsonl") for topic in TOPIC_TYPES}
        with ExitStack() as stack:
            files = {topic: stack.enter_context(path.open("wb")) for topic, path in paths.items()}
            for output in outputs:
                for topic, file in files.items():
                    if messages := getattr(output, topic):
                        file.write(encode_lines(messages))
                        counts[topic] += len(messages)
        for path in paths.values():
            path.replace(folder / path.name)
    return dict(counts)
