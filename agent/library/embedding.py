"""`vitalmend.embed`"""

from itertools import chain
from typing import TYPE_CHECKING, Unpack, overload

import msgspec
import polars as pl

from vitalmend.agent.library.given import Data, Given, PathsOrPolars, Table
from vitalmend.agent.library.models import kept
from vitalmend.agent.library.options import EmbedOptions, EmbedSettings, input_errors, settings_from
from vitalmend.agent.library.writing import Out, write
from vitalmend.agent.settings.engine import ModelSettings
from vitalmend.stream.messages import Embedding
from vitalmend.stream.offline.embedding import embeddings
from vitalmend.stream.offline.message_tables import message_table

if TYPE_CHECKING:
    import pandas as pd


@overload
def embed(
    data: PathsOrPolars, *, last: bool = False, **options: Unpack[EmbedOptions]
) -> pl.DataFrame: ...
@overload
def embed(
    data: "pd.DataFrame", *, last: bool = False, **options: Unpack[EmbedOptions]
) -> "pd.DataFrame": ...
@overload
def embed(data: Data, *, out: Out, last: bool = False, **options: Unpack[EmbedOptions]) -> None: ...
@input_errors()
def embed(
    data: Data, *, out: Out | None = None, last: bool = False, **options: Unpack[EmbedOptions]
) -> "Table | None":
    """A `vector` for each hour of glucose after the first day, or with `last` one per subject.

    With `out`, a path or a binary file, the messages are written there as JSON Lines.
    """
    settings = settings_from(EmbedSettings, options)
    embedder = kept(ModelSettings.build_embedder, settings)
    given = Given(data, settings, options.get("on_note"))
    glucose = chain.from_iterable(given.glucose("embeddings"))
    batches = (batch for one in glucose for batch in embeddings(one, embedder, last))
    if not (first := next(batches, [])):
        given.note("no subject has a day of glucose readings; --last takes less")
    if out is None:
        return given.table(
            pl.concat([message_table(Embedding, b) for b in chain([first], batches)])
        )
    write(map(msgspec.json.Encoder().encode_lines, chain([first], batches)), out, given.paths)
    return None
