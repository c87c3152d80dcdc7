"""Which signal a LOINC or ISO/IEEE 11073 (MDC) code stands for, and in which unit."""

import re
from collections.abc import Iterable

from vitalmend.stream.signals import MG_DL, MMOL_L, SIGNALS, unit_spelled

SIGNAL_OF_CODE = {code: name for name, signal in SIGNALS.items() for code in signal.codes.split()}
UNIT_OF_CODE = {"99504-3": MG_DL, "105272-9": MMOL_L}
CUFF_SIGNAL = {signal.cuff_of: name for name, signal in SIGNALS.items() if signal.cuff_of}
PULSE = "149530"  # from the oximeter: the heart rate only where the ECG gives none
# These do not say how the pressure was taken.
ANY_MEAN, ANY_SYSTOLIC, ANY_DIASTOLIC = ANY_PRESSURE = ("8478-0", "8480-6", "8462-4")
PRESSURE_PANELS = ("85354-9", "55284-4")

_UCUM_ANNOTATION = re.compile(r"\{[^{}]*\}")


def best_code(codes: Iterable[str]) -> str | None:
    """Of the codes that one value carries, the one of ours that says most."""
    known = (code for code in codes if code in SIGNAL_OF_CODE)
    return min(known, key=ANY_PRESSURE.__contains__, default=None)


def unit_named(code: str) -> str:
    """Our name for an MDC or UCUM unit. One that we do not know stays as it is."""
    return unit_spelled(_UCUM_ANNOTATION.sub("", code)) or code
