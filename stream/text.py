"""Keeps a name from outside plain text wherever it is shown, and puts names in order."""

import re


def printable(name: str) -> str:
    """Spell out the characters that would move a cursor or turn the text round."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in name)


def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else text


def natural_order(name: str) -> tuple[list[str], str]:
    """A sort key that puts p2 before p10, and ignores case."""
    parts = re.split(r"([0-9]+)", name.casefold())
    parts[1::2] = [f"{len(digits := part.lstrip('0')):03}{digits}" for part in parts[1::2]]
    return parts, name
