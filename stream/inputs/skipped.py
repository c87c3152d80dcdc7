"""Sums up the rows that were skipped, for a person to read."""

from collections import Counter
from collections.abc import Iterable

from vitalmend.stream.messages import Rejected

_ROWS_SHOWN = 3


class Skipped:
    """A count and the first few rows, for each file and cause."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str, str]] = Counter()
        self._rows: dict[tuple[str, str, str], list[int]] = {}

    def add(self, rejected: Iterable[Rejected]) -> None:
        for item in rejected:
            cause = item.origin, item.reason, item.detail
            self._counts[cause] += 1
            rows = self._rows.setdefault(cause, [])
            if len(rows) <= _ROWS_SHOWN and item.offset not in rows:
                rows.append(item.offset)

    def lines(self) -> list[str]:
        lines = []
        for (origin, reason, detail), count in self._counts.items():
            rows = self._rows[origin, reason, detail]
            shown = ", ".join(map(str, rows[:_ROWS_SHOWN])) + " ..." * (len(rows) > _ROWS_SHOWN)
            where = f"row {shown}" if len(rows) == 1 else f"rows {shown}"
            lines.append(f"{origin}: skipped {count:,} ({where}), {reason}: {detail}")
        return lines
