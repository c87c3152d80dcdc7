"""An evaluation's results as Markdown to read, and as CSV files with every figure."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from vitalmend.stream.text import spreadsheet_text
from vitalmend.training.cair.evaluate import CLASSICAL, Results
from vitalmend.training.cair.recovery import burden_errors, episode_scores
from vitalmend.training.cair.scores import COHORT, over_cohorts, summarise
from vitalmend.training.cair.trials import MASKS, RANDOM_MASKS
from vitalmend.training.cards import markdown_table


class Tables:
    def __init__(self, results: Results) -> None:
        self.signal: str = results.sums["signal"][0]
        self.errors = summarise(results.sums, ["mask"])
        at_random = results.sums.filter(pl.col("mask").is_in(RANDOM_MASKS))
        self.by_gap = summarise(at_random, ["band"]) if len(at_random) else None
        self._recoveries = results.recoveries
        self.burden = burden_errors(self._recoveries) if len(self._recoveries) else None

    def write_csv(self, folder: Path) -> None:
        tables = {"errors": self.errors, "by-gap": self.by_gap, "burden": self.burden}
        if self.burden is not None:
            tables["episodes"] = episode_scores(self._recoveries, COHORT)
        for name, table in tables.items():
            if table is not None:
                cohort = pl.col("cohort").map_elements(spreadsheet_text, pl.String)
                path = folder / f"cair-{self.signal}-{name}.csv"
                table.with_columns(cohort).write_csv(path, float_precision=4)

    def markdown(self, model_name: str) -> str:
        ours_first = ~pl.col("method").str.starts_with("cair")
        means = over_cohorts(self.errors, ["mask"]).sort(ours_first, maintain_order=True)
        model = self.errors.filter(method="cair")
        sections = {
            "RMSE over linear's, mean of the cohorts": _wide(
                means, ["method"], _digits("ratio", 3)
            ),
            "By cohort: the model's ratio, its 95% interval, and the best classical method's": (
                _wide(self._against_the_best(), ["cohort", "people"], pl.col("cell"))
            ),
            "The model's RMSE, in the signal's unit": _wide(model, ["cohort"], _digits("rmse", 2)),
            "The model's mean error": _wide(means.filter(method="cair"), [], _digits("bias", 2)),
            "Share inside the 90% interval": _wide(model, ["cohort"], _digits("coverage", 3)),
        }
        if len(alone := self.errors.filter(method="cair_alone")):
            title = "The same, with the subject's other signals withheld"
            sections[title] = _wide(alone, ["cohort"], _digits("coverage", 3))
        if self.by_gap is not None:
            bands = over_cohorts(self.by_gap, ["band"]).filter(method="cair").sort("band")
            cell = pl.format(
                "{}; {}; {}", _digits("ratio", 2), _digits("coverage", 3), _digits("width", 1)
            )
            title = "Random gaps by their longest length in minutes: ratio; share inside; width"
            sections[title] = _wide(bands, [], cell, "band")
        if self.burden is not None:
            keys = ["cadence", "mask", "method", "metric"]
            burden = self.burden.group_by(keys, maintain_order=True).agg(
                pl.col("error", "recovery").mean()
            )
            cell = pl.format("{} ({})", _digits("error", 2), _digits("recovery", 2))
            title = "Burden: error per record (recovery ratio), mean of the cohorts"
            sections[title] = _wide(burden, ["mask", "method"], cell, "metric")
            episodes = episode_scores(self._recoveries, ["cadence"])
            cell = pl.format("{}; {}", _digits("recall", 2), _digits("precision", 2))
            title = "Episodes that a gap touched: recall; precision"
            sections[title] = _wide(episodes, ["method"], cell)
        parts = [f"### {title}\n\n{table}" for title, table in sections.items()]
        return "\n\n".join([f"## {self.signal}, filled by {model_name}", *parts]) + "\n"

    def _against_the_best(self) -> pl.DataFrame:
        keys = [*COHORT, "mask"]
        best = (
            self.errors.filter(pl.col("method").is_in(CLASSICAL))
            .sort("rmse")
            .unique(keys, keep="first")
            .select(*keys, rival="method", rival_ratio="ratio")
        )
        model = self.errors.filter(method="cair").join(best, keys, maintain_order="left")
        figures = (_digits(name, 2) for name in ("ratio", "ratio_low", "ratio_high", "rival_ratio"))
        return model.with_columns(
            cell=pl.format("{} ({} to {}); {} {}", *figures, "rival"),
            people=pl.col("people").max().over(COHORT),
        )


def _digits(column: str, decimals: int) -> pl.Expr:
    return pl.col(column).cast(pl.Decimal(scale=decimals)).cast(pl.String).fill_null("n/a")


def _wide(table: pl.DataFrame, rows: Sequence[str], cell: pl.Expr, across: str = "mask") -> str:
    index = ["cadence", *rows]
    wide = table.select(*index, across, cell=cell).pivot(across, index=index, values="cell")
    if across == "mask":
        wide = wide.select(*index, *(mask for mask in MASKS if mask in wide.columns))
    return markdown_table(
        wide.columns, wide.sort("cadence", maintain_order=True).fill_null("").rows()
    )
