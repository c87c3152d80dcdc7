"""Which column of a plain table holds what."""

import re

from vitalmend.stream.inputs.files.headers import Header, squeezed
from vitalmend.stream.inputs.files.options import ReadOptions
from vitalmend.stream.signals import GLUCOSE, MG_DL, SIGNALS, unit_spelled

# The names of each role, the best first.
_NAMES = {
    "subject": "subject subjectid patient patientid participant participantid person personid "
    "user userid usubjid ptid mrn patientunitstayid stayid icustayid hadmid id",
    "time": "time timestamp datetime charttime displaytime zeit uhrzeit zeitstempel "
    "zeitpunkt horodatage heure hora tijd",
    "date": "date datum fecha",
    "minutes": "observationoffset chartoffset",  # since admission
    "arrived": "arrived",
    "signal": "signal itemid label",
    "value": "valuenum value",
    "unit": "unit units valueuom",
    "source": "source sensorid transmitterid serialnumber deviceid device",
    "corrects": "corrects",
    "bp": "bp bloodpressure nibp nbp",
    "abp": "abp artbp arterialbp arterialbloodpressure",
    "status": "status",
    "lower": "lower",
    "upper": "upper",
    "p_below": "pbelow",
    "p_above": "pabove",
    "cadence_s": "cadences",
    "utc_offset": "utcoffsetminutes",
} | {name: signal.headers for name, signal in SIGNALS.items()}
_RANKS = {
    name: (role, rank) for role, names in _NAMES.items() for rank, name in enumerate(names.split())
}

_SIGNAL_OF_ITEM = {
    item: name for name, signal in SIGNALS.items() for item in signal.mimic_items.split()
}
_ICU_NAMES = ("patientunitstayid", "stayid", "icustayid", "hadmid", "itemid")
_SENSOR_GLUCOSE = re.compile("(?=.*(cgm|sensor|capteur)).*gl[uyi][ckz]")
_WORST_RANK = 99

PRESSURE_PAIRS = {"bp": ("sbp_cuff", "dbp_cuff"), "abp": ("sbp", "dbp")}  # as in 120/80

Roles = dict[str, list[Header]]


def roles_of(headers: list[Header], options: ReadOptions) -> Roles:
    """The best headers for each role. There are several only where they tie."""
    roles: Roles = {}
    for role, wanted in options.columns.items():
        matches = (
            [header for header in headers if header.text == wanted]
            or [header for header in headers if squeezed(header.text) == squeezed(wanted)]
            or [header for header in headers if header.name == squeezed(wanted)]
        )
        if matches:
            roles[role] = matches
    taken = {header for chosen in roles.values() for header in chosen}
    best: dict[str, int] = {}
    for header in headers:
        role, rank = _role_of(header)
        if not role or header in taken or role in options.columns:
            continue
        if rank < best.setdefault(role, rank):
            best[role], roles[role] = rank, []
        if rank == best[role]:
            roles.setdefault(role, []).append(header)
    if "signal" in roles and "signal" not in options.columns:
        is_wide = not roles.keys().isdisjoint(SIGNALS)
        if is_wide and roles["signal"][0].name != "signal":
            del roles["signal"]
    return roles


def is_icu_extract(headers: list[Header]) -> bool:
    return any(header.name in _ICU_NAMES for header in headers)


def _role_of(header: Header) -> tuple[str, int]:
    # The whole text comes first: the brackets of "MAP (cuff)" hold no unit.
    if known := _RANKS.get(squeezed(header.text)) or _RANKS.get(header.name):
        return known
    is_sensors = header.glucose_unit and _SENSOR_GLUCOSE.match(header.name)
    return (GLUCOSE.name, _WORST_RANK) if is_sensors and "alibr" not in header.name else ("", 0)


def stated_unit(header: Header) -> str | None:
    """An unknown unit is passed on, so that its values are rejected rather than misread."""
    if header.name == "sgv" and not header.unit:  # Nightscout's field
        return MG_DL
    if not header.unit or (squeezed(header.text) in _RANKS and not unit_spelled(header.unit)):
        return None
    return header.glucose_unit or re.sub(r"^mm[\W_]*hg$", "mmHg", header.unit)


def signal_called(name: str) -> str:
    """Our name for what a long table calls a signal. An unknown one stays as it is."""
    role, _ = _RANKS.get(squeezed(name), ("", 0))
    return role if role in SIGNALS else _SIGNAL_OF_ITEM.get(name, name)
