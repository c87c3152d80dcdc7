"""Keeps a name from outside plain text, wherever it is shown."""


def printable(name: str) -> str:
    """Spell out the characters that would move a cursor or turn the text round."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in name)


def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else text
