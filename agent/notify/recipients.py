"""Who is told of what: the URLs of VITALMEND_NOTIFY, each with the options that follow it."""

import hashlib
import re
import shlex
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from vitalmend.stream.inputs.payloads.entries import glucose_unit_in
from vitalmend.stream.readings import InputError
from vitalmend.stream.signals import MG_DL, MMOL_L

NOTIFY_VARIABLE = "VITALMEND_NOTIFY"
RANKS = {"info": 1, "warning": 2, "urgent": 4}  # 3 is a warning that is no forecast

_OPTIONS = ("subject", "severity", "unit", "name")
_BEFORE_URL = re.compile(r"[\s,;]+(?=[A-Za-z0-9]+://)")


@dataclass(frozen=True)
class Recipient:
    id: str  # names it in the saved state, which must not hold the URL
    name: str  # names it on the page
    number: int  # names it in logs and errors: its place in the list
    url: str = field(repr=False)
    subjects: tuple[str, ...] = ("*",)
    least_rank: int = RANKS["warning"]
    unit: str | None = None

    def takes(self, subject: str, rank: int) -> bool:
        """The agent's own trouble has the subject "", and concerns everyone."""
        return rank >= self.least_rank and (
            not subject or any(subject == one or fnmatchcase(subject, one) for one in self.subjects)
        )


def recipients_in(text: str, unit: str | None = None) -> list[Recipient]:
    """No error quotes the text, since any part of it may be a password."""
    recipients: dict[str, Recipient] = {}
    entries = filter(None, _BEFORE_URL.split(text.strip(" \t\r\n,;")))
    for number, entry in enumerate(entries, 1):
        try:
            recipient = _recipient(number, entry, unit)
        except InputError as error:
            raise InputError(f"URL {number} of {NOTIFY_VARIABLE}: {error}") from None
        recipients.setdefault(recipient.id, recipient)
    return list(recipients.values())


def glucose_unit(text: str) -> str:
    if unit := glucose_unit_in(text):
        return unit
    raise InputError(f"the glucose unit is {MG_DL} or {MMOL_L}")


def _recipient(number: int, entry: str, unit: str | None) -> Recipient:
    url, *rest = entry.split(maxsplit=1)
    scheme, is_url, _ = url.partition("://")
    if not (is_url and scheme.isalnum()):
        raise InputError("it must look like ntfy://topic")
    options = _options(*rest)
    severity = options.get("severity", "warning").lower()
    if severity not in RANKS:
        raise InputError("the severity is info, warning or urgent")
    return Recipient(
        id=hashlib.sha256(repr((url, sorted(options.items()))).encode()).hexdigest()[:8],
        name=options.get("name", f"URL {number} ({scheme.lower()})"),
        number=number,
        url=url,
        subjects=tuple(one.strip() for one in options.get("subject", "*").split(",")),
        least_rank=RANKS[severity],
        unit=glucose_unit(options["unit"]) if "unit" in options else unit,
    )


def _options(text: str = "") -> dict[str, str]:
    try:
        words = shlex.split(text)
    except ValueError:
        raise InputError("a quotation mark after it is not closed") from None
    options: dict[str, str] = {}
    for word in words:
        name, _, value = word.partition("=")
        if name not in _OPTIONS or not value or name in options:
            raise InputError(
                f"only {'=, '.join(_OPTIONS)}= may follow it, each once, as in "
                "`subject=anna,ben severity=urgent`. Write a space inside a URL as %20"
            )
        options[name] = value
    return options
