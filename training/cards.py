"""Writes a model's card: what it is, what it learnt from, and how it did."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from vitalmend.training.people import Record

_SHANGHAI = ("Zhao 2023, doi:10.1038/s41597-023-01940-7", "CC BY 4.0")
_MSS = ("Phillips 2023, doi:10.1016/j.crmeth.2023.100545", "Apache-2.0")
_PHYSIONET = "PhysioNet open access"

# Source and licence of the public sets, by cohort.
CREDITS = {
    "azt1d": ("Khamesian 2025, doi:10.17632/gk9m674wcx.1", "CC BY 4.0"),
    "big_ideas": ("Cho 2023, doi:10.13026/zthx-5212", "ODC-By 1.0"),
    "brist1d_open": ("James 2025, doi:10.5523/bris.33z5jc8fa6tob21ptrugzqog08", "CC BY 4.0"),
    "challenge2009": ("PhysioNet/CinC Challenge 2009, training set", _PHYSIONET),
    "colas2019": ("Colás 2019, doi:10.1371/journal.pone.0225817", "CC BY 4.0"),
    "dutch_adolescents": (
        "GitHub, ictinnovaties-zorg/dataset-diabetes-adolescents-time-series-with-heart-rate",
        "CC BY 4.0",
    ),
    "fitbit_mturk2016": ("Furberg 2016, doi:10.5281/zenodo.53894", "CC BY 4.0"),
    "hall2018": ("Hall 2018, doi:10.1371/journal.pbio.2005143", "CC BY 4.0"),
    "mimic2_excerpts": (
        "MIMIC-II waveform numerics, Saeed 2011, doi:10.1097/CCM.0b013e31820a92c6",
        _PHYSIONET,
    ),
    "mss_actiheart": _MSS,
    "mss_phillips2023": _MSS,
    "shanghai_t1dm": _SHANGHAI,
    "shanghai_t2dm": _SHANGHAI,
    "t1d_uom": ("Alsuhaymi 2025, doi:10.5281/zenodo.15169263", "CC BY 4.0"),
}


def write_card(
    path: Path,
    title: str,
    summary: str,
    facts: Mapping[str, object],
    trained_on: Iterable[Record],
    sections: Mapping[str, str] | None = None,
) -> None:
    """Write the card as Markdown. `sections` maps further headings to their text."""
    parts = [f"# {title}", summary, markdown_table(("Fact", "Value"), facts.items())]
    for heading, text in {"Training data": _credits(trained_on), **(sections or {})}.items():
        parts += [f"## {heading}", text]
    path.write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Iterable[object]) -> str:
        return "| " + " | ".join(str(cell).replace("|", r"\|") for cell in cells) + " |"

    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])


def _credits(records: Iterable[Record]) -> str:
    by_cohort: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        by_cohort[record.cohort].append(record)
    rows = [
        (
            cohort,
            len({record.person for record in members}),
            f"{sum(len(record.series.times) for record in members):,}",
            *CREDITS.get(cohort, ("Supplied by whoever trained this model", "Not stated")),
        )
        for cohort, members in sorted(by_cohort.items())
    ]
    return markdown_table(("Set", "People", "Readings", "Source", "Licence"), rows)
