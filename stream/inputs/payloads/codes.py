"""The LOINC and ISO/IEEE 11073 (MDC) codes of our signals and their units."""

import re

from vitalmend.stream.signals import MG_DL, MMOL_L

PULSE = "149530"  # from the oximeter: the heart rate only where the ECG gives none
SIGNAL_OF_CODE = {
    "99504-3": "glucose",
    "105272-9": "glucose",
    "8478-0": "map",
    "150035": "map",
    "150039": "map",
    "76536-2": "map_cuff",
    "150023": "map_cuff",
    "150303": "map_cuff",
    "8867-4": "heart_rate",
    "147842": "heart_rate",
    PULSE: "heart_rate",
    "9279-1": "resp_rate",
    "151562": "resp_rate",
    "151578": "resp_rate",
    "2708-6": "spo2",
    "59408-5": "spo2",
    "150456": "spo2",
}
UNIT_OF_CODE = {"99504-3": MG_DL, "105272-9": MMOL_L}
_MDC_UNITS = {"266016": "mmHg", "264864": "/min", "264928": "/min", "262688": "%"}
_UCUM_ANNOTATION = re.compile(r"\{[^{}]*\}")


def unit_named(code: str) -> str:
    """An MDC or UCUM unit as `stream.signals` spells it. One that we do not know stays as it is."""
    return _MDC_UNITS.get(code) or _UCUM_ANNOTATION.sub("", code)
