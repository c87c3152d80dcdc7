"""The ways in which large inputs save memory and time change no result."""

import io
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import vitalmend
from vitalmend.agent.library import given, replaying
from vitalmend.models.cair.runner import CairFiller
from vitalmend.stream.inputs.files import delimited, held_rows, parts, typed_tables


def cohort(people=6, count=300, minutes=5, **signals):
    """Each signal is given as its usual level, and has gaps of its own."""
    random, tables = np.random.default_rng(0), []
    for person in range(people):
        table = {
            "subject": f"p{person}",
            "time": [datetime(2027, 1, 4) + timedelta(minutes=minutes * n) for n in range(count)],
        }
        for name, usual in (signals or {"glucose": 130}).items():
            wave = np.sin(np.arange(count) / 9 + person) / 4 + random.normal(0, 0.01, count)
            absent = np.convolve(random.random(count) < 0.01, np.ones(3), "same") > 0
            table[name] = np.where(absent, np.nan, (usual * (1 + wave)).round())
        tables.append(pl.DataFrame(table, nan_to_null=True))
    return pl.concat(tables)


@pytest.fixture
def as_if_large(monkeypatch):
    def shrink_limits():
        monkeypatch.setattr(given, "_VALUES_PER_GROUP", 500)
        monkeypatch.setattr(parts, "_MOST_PLAIN_CELLS", 1000)
        monkeypatch.setattr(held_rows, "_ROW_GROUP", 64)
        monkeypatch.setattr(delimited, "_SLICE_LENGTH", 8000)
        monkeypatch.setattr(typed_tables, "_ROWS_PER_SLICE", 250)

    return shrink_limits


def save(kind, table, folder):
    path, text = folder / "cohort.csv", pl.col("glucose").cast(pl.String)
    place = pl.int_range(pl.len())
    table = table.with_columns(glucose=pl.when(place % 700 == 5).then(pl.lit("?")).otherwise(text))
    match kind:
        case "parquet":
            table.write_parquet(path := folder / "cohort.parquet")
        case "in time order":
            table.sort("time", maintain_order=True).write_csv(path)
        case "day first":
            table.with_columns(pl.col("time") + timedelta(8)).write_csv(
                path, datetime_format="%d/%m/%Y %H:%M"
            )
        case "named once":
            first = pl.col("subject").is_first_distinct()
            table.with_columns(pl.when(first).then("subject")).write_csv(path)
        case "notes of two lines":
            table.with_columns(note=pl.when(place > 600).then(pl.lit("a\nb"))).write_csv(path)
        case "with comments":
            path.write_text(table.write_csv().replace("\np", "\n\n# checked\np", 400))
        case "folder":
            for (subject,), own in table.group_by("subject"):
                own.drop("subject").write_csv(folder / f"{subject}.csv")
            return folder
    return path


@pytest.mark.parametrize(
    "kind",
    [
        *("parquet", "in time order", "day first", "named once"),
        *("notes of two lines", "with comments", "folder"),
    ],
)
@pytest.mark.parametrize("subject", [None, "p4"])
def test_a_cohort_read_in_parts_is_the_same(kind, subject, tmp_path, as_if_large):
    path, notes, later_notes = save(kind, cohort(), tmp_path), [], []
    whole = vitalmend.read(path, subject=subject, on_note=notes.append)
    as_if_large()
    assert vitalmend.read(path, subject=subject, on_note=later_notes.append).equals(whole)
    assert notes and sorted(later_notes) == sorted(notes)


@pytest.mark.parametrize("name", ["fill", "forecast"])
def test_results_written_in_parts_are_the_same(name, as_if_large):
    def written():
        out, notes = io.BytesIO(), []
        getattr(vitalmend, name)(cohort(), out=out, max_gap="10m", on_note=notes.append)
        return pl.read_csv(out.getvalue()).select("subject", "time", "value"), notes

    whole, notes = written()
    as_if_large()
    in_parts, later_notes = written()
    assert (in_parts.drop("value").rows(), later_notes) == (whole.drop("value").rows(), notes)
    assert (in_parts["value"] - whole["value"]).abs().max() < 0.11


def test_nothing_is_written_if_the_last_subject_has_the_wrong_unit(tmp_path, as_if_large):
    as_if_large()
    in_mmol = pl.when(subject="p5").then(pl.col("glucose") / 18).otherwise("glucose")
    cohort().with_columns(glucose=in_mmol).write_csv(path := tmp_path / "cohort.csv")
    (earlier := tmp_path / "filled.csv").write_text("earlier")
    for out in (stream := io.BytesIO(), earlier):
        with pytest.raises(vitalmend.InputError, match="one subject's glucose"):
            vitalmend.fill(path, out=out)
    assert (stream.getvalue(), earlier.read_text()) == (b"", "earlier")


def arriving_late(table):
    late = pl.int_range(pl.len()) % 37 == 0
    return table.with_columns(arrived=pl.col("time") + pl.duration(minutes=late * 40))


@pytest.mark.parametrize(
    ("table", "is_in_order"),
    [
        (cohort(1, 9 * 288), True),
        (cohort(2, 400, 1, heart_rate=80, map=75, resp_rate=18), True),
        (arriving_late(cohort(1, 600)), False),
    ],
    ids=["past a week", "companions", "out of order"],
)
def test_fills_made_ahead_of_a_replay_are_the_engines_own(table, is_in_order, monkeypatch):
    calls, fill = [], CairFiller.fill
    monkeypatch.setattr(CairFiller, "fill", lambda s, q: calls.append(len(q)) or fill(s, q))
    ahead = vitalmend.replay(table)["traces"]
    assert (np.count_nonzero(calls) == 1) == is_in_order
    monkeypatch.setattr(replaying, "FillsAhead", lambda filler, *_: filler)
    plain, levels = vitalmend.replay(table)["traces"], ["value", "lower", "upper"]
    assert ahead.drop(levels).equals(plain.drop(levels))
    # Batches of other sizes round differently, which may move the last digit.
    differences = (ahead[levels] - plain[levels]).filter(plain["status"] == "filled").to_numpy()
    assert np.abs(differences).max() < 0.11 and np.mean(differences != 0) < 0.02
