"""The table of signals: all that is particular to each, and which values can be believed."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vitalmend.stream.readings import UnusableError

MG_DL, MMOL_L, MMHG, KPA, CELSIUS, FAHRENHEIT = "mg/dL", "mmol/L", "mmHg", "kPa", "°C", "°F"
MG_DL_PER_MMOL_L = 18.0

# What a point of a history is. Kinds under FILLED come from real readings.
MEASURED, BELOW_RANGE, ABOVE_RANGE, AVERAGED, FILLED, PROVISIONAL, MISSING = range(7)


@dataclass(frozen=True, slots=True)
class Unit:
    """A value in this unit is the level `(value - zero) * size` in its signal's default unit."""

    spellings: str  # in lower case, with no spaces; numbers are MDC codes
    decimals: int = 0  # shown to people
    size: float = 1.0
    zero: float = 0.0
    published_decimals: int = 2
    # Clinical edges that are round numbers in both units, and so do not convert exactly.
    edges: tuple[tuple[float, float], ...] = ()


UNITS = {
    MG_DL: Unit("mg/dl mgdl 264274"),
    MMOL_L: Unit(
        "mmol/l mmol 266866",
        decimals=1,
        size=MG_DL_PER_MMOL_L,
        edges=((3.9, 70.0), (7.8, 140.0), (13.9, 250.0)),
    ),
    MMHG: Unit("mmhg mm[hg] 266016"),
    KPA: Unit("kpa 265987", decimals=1, size=7.50062),
    "/min": Unit(
        "/min 1/min bpm rpm beats/min breaths/min count/min insp/min perminute "
        "264672 264864 264896 264928"
    ),
    "%": Unit("% 262688"),
    CELSIUS: Unit("°c ℃ ºc ?c c cel degc deg.c celsius degreesc 268192", decimals=1),
    FAHRENHEIT: Unit(
        "°f ℉ ºf ?f f [degf] degf deg.f fahrenheit degreesf 266560",
        decimals=1,
        size=5 / 9,
        zero=32.0,
        published_decimals=1,
    ),
    "1": Unit(""),
}
_UNIT_OF_SPELLING = {word: name for name, unit in UNITS.items() for word in unit.spellings.split()}


@dataclass(frozen=True, slots=True, kw_only=True)
class Signal:
    name: str
    label: str
    short_label: str

    # Values. Levels, limits and thresholds are all in `unit`.
    unit: str
    other_unit: str | None = None  # readings that come in it are published in it
    any_unit: bool = False  # every device has its own scale
    lowest: float  # the possible levels, both ends included
    highest: float
    ambiguous_below: float = 0.0  # a smaller number with no unit may be in `other_unit`
    sensor_range: tuple[float, float] | None = None  # what Low and High mean, given no `limit`
    steps_per_unit: int = 100  # the resolution of stored levels
    disagreement: float  # two sensors disagree when over 20% and over this much apart

    # Time
    usual_cadence: int = 1  # minutes, assumed until a second reading comes
    spot: bool = False  # taken when someone chooses, so at no cadence
    close_ms: int = 25_000  # readings this close may be copies; it is no feed's usual interval

    # What is done with it
    filled: bool = False
    context_only: bool = False  # it helps to fill others, and has no alerts or burden
    cgm: bool = False  # it has time in ranges, daily targets, embeddings and forecasts

    # What inputs call it. Each is a list of words, the best first.
    headers: str  # in tables, as lower-case letters and digits
    channels: str = ""  # in WFDB records, likewise
    codes: str = ""  # LOINC and ISO/IEEE 11073 (MDC), in FHIR and HL7
    mimic_items: str = ""  # `itemid` in MIMIC's chartevents
    cuff_of: str | None = None  # the arterial signal that this one measures with a cuff

    # Charts
    axis: tuple[int, int, int]  # the least that an axis shows, and the step by which it grows
    spiky: bool = False  # flushing the line gives spikes, which an axis should not follow
    chart_hours: int = 3
    trend_step: float | None = None  # the change per minute that tilts the arrow

    lowest_plain: float = field(init=False)  # from here up to `highest`, a number needs no unit

    def __post_init__(self) -> None:
        object.__setattr__(self, "lowest_plain", max(self.lowest, self.ambiguous_below))


def _by_cuff(
    arterial: Signal,
    label: str,
    short_label: str,
    *,
    headers: str,
    channels: str,
    codes: str,
    mimic_items: str,
) -> Signal:
    return replace(
        arterial,
        name=f"{arterial.name}_cuff",
        label=label,
        short_label=short_label,
        usual_cadence=15,
        spot=True,
        filled=False,
        headers=headers,
        channels=channels,
        codes=codes,
        mimic_items=mimic_items,
        cuff_of=arterial.name,
        spiky=False,
    )


GLUCOSE = Signal(
    name="glucose", label="Glucose", short_label="Glucose",
    unit=MG_DL, other_unit=MMOL_L,
    lowest=13, highest=1000,  # receivers report their own faults as values from 1 to 12
    ambiguous_below=34, sensor_range=(40.0, 400.0),
    usual_cadence=5, close_ms=40_000, filled=True, cgm=True,
    headers="cgmglucosevalue sensorglucose historicglucose sensorreading glucose glucosevalue "
    "glucoselevel sgv cgm gl glukose glucosa glucosio glicose glykemie glycemie glicemia",
    codes="99504-3 105272-9 160212",
    disagreement=20,
    axis=(0, 300, 50), chart_hours=12, trend_step=1.0,
)  # fmt: skip
_MAP = Signal(
    name="map", label="Mean arterial pressure", short_label="Arterial MAP",
    unit=MMHG, other_unit=KPA, lowest=1, highest=299.9, filled=True,
    headers="map meanarterialpressure abpmean artmean abpm systemicmean arterialbloodpressuremean "
    "artbpmean arterialbpmean mbp meanbp meanbloodpressure",
    channels="abpmean artmean",  # PAPMean is pulmonary
    codes="8478-0 76214-6 150035 150039", mimic_items="220052 225312 52",
    disagreement=15,
    axis=(40, 120, 20), spiky=True, trend_step=0.5,
)  # fmt: skip
_SBP = Signal(
    name="sbp", label="Systolic arterial pressure", short_label="Arterial systolic",
    unit=MMHG, other_unit=KPA, lowest=1, highest=399.9, filled=True,
    headers="sbp abpsys artsys abps systemicsystolic arterialbloodpressuresystolic artbpsystolic "
    "arterialbpsystolic systolic systolicbp systolicbloodpressure systolicpressure sysbp bpsys",
    channels="abpsys artsys",
    codes="8480-6 76215-3 150033 150037", mimic_items="220050 225309 51",
    disagreement=15,
    axis=(60, 180, 20), spiky=True, trend_step=0.7,
)  # fmt: skip
_DBP = Signal(
    name="dbp", label="Diastolic arterial pressure", short_label="Arterial diastolic",
    unit=MMHG, other_unit=KPA, lowest=1, highest=299.9, filled=True,
    headers="dbp abpdias abpdia artdias artdia abpd systemicdiastolic "
    "arterialbloodpressurediastolic artbpdiastolic arterialbpdiastolic diastolic diastolicbp "
    "diastolicbloodpressure diastolicpressure diasbp diabp bpdia",
    channels="abpdias artdias",
    codes="8462-4 76213-8 150034 150038", mimic_items="220051 225310 8368",
    disagreement=15,
    axis=(20, 100, 20), spiky=True, trend_step=0.4,
)  # fmt: skip

_TABLE = (
    GLUCOSE,
    _MAP,
    _by_cuff(
        _MAP, "Mean cuff pressure", "Cuff MAP",
        headers="mapcuff cuffmap nbpmean nibpmean nibpmap nbpm mbpni noninvasivemean "
        "noninvasivebloodpressuremean",
        channels="nbpmean nibpmean",
        codes="76536-2 150023 150303", mimic_items="220181 456",
    ),
    _SBP,
    _by_cuff(
        _SBP, "Systolic cuff pressure", "Cuff systolic",
        headers="sbpcuff cuffsbp systoliccuff cuffsystolic nbpsys nibpsys nibpsystolic nbps sbpni "
        "noninvasivesystolic noninvasivebloodpressuresystolic",
        channels="nbpsys nibpsys",
        codes="76534-7 150021 150301", mimic_items="220179 455",
    ),
    _DBP,
    _by_cuff(
        _DBP, "Diastolic cuff pressure", "Cuff diastolic",
        headers="dbpcuff cuffdbp diastoliccuff cuffdiastolic nbpdias nbpdia nibpdias nibpdia "
        "nibpdiastolic nbpd dbpni noninvasivediastolic noninvasivebloodpressurediastolic",
        channels="nbpdias nibpdias",
        codes="76535-4 150022 150302", mimic_items="220180 8441",
    ),
    Signal(
        name="heart_rate", label="Heart rate", short_label="Heart rate",
        unit="/min", lowest=1, highest=299.9, filled=True,
        headers="heartrate hr pulse pulserate herzfrequenz puls",
        channels="hr pulse",
        codes="8867-4 147842 149530", mimic_items="220045 211",
        disagreement=15,
        axis=(20, 160, 20), trend_step=0.7,
    ),
    Signal(
        name="resp_rate", label="Respiratory rate", short_label="Respiration",
        unit="/min", lowest=0.1, highest=69.9, filled=True,
        headers="resprate respiratoryrate respirationrate respiration resp atemfrequenz",
        channels="resp",
        codes="9279-1 151562 151578", mimic_items="220210 618",
        disagreement=5,
        axis=(0, 40, 10), trend_step=0.2,
    ),
    Signal(
        name="spo2", label="Oxygen saturation", short_label="SpO₂",
        unit="%", lowest=1, highest=100, filled=True,
        headers="spo2 o2saturationpulseoxymetry sao2 o2sat oxygensaturation o2saturation",
        channels="spo2",
        codes="2708-6 59408-5 150456", mimic_items="220277 646",
        disagreement=5,
        axis=(80, 100, 5), trend_step=0.2,
    ),
    Signal(
        name="temperature", label="Temperature", short_label="Temperature",
        unit=CELSIUS, other_unit=FAHRENHEIT, lowest=10, highest=47,
        usual_cadence=60, spot=True,
        headers="temperature bodytemperature temp tempc tempf temperaturec temperaturef "
        "temperaturecelsius temperaturefahrenheit temperatur temperatura",
        channels="temp tblood bloodt tcore trect tesoph temp1 t1",
        codes="8310-5 8328-7 8329-5 8331-1 8332-9 8333-7 "
        "150344 150364 150368 150392 188420 188424 188428 188452",
        mimic_items="223761 223762 676 678",
        disagreement=1,
        axis=(34, 40, 1),
    ),
    Signal(
        name="activity", label="Activity", short_label="Activity",
        unit="1", any_unit=True, lowest=0, highest=1e6, context_only=True,
        headers="activity",
        disagreement=math.inf, steps_per_unit=5,
        axis=(0, 100, 100),
    ),
)  # fmt: skip
SIGNALS = {signal.name: signal for signal in _TABLE}


def signal_named(name: str) -> Signal:
    if name not in SIGNALS:
        raise UnusableError("unknown_signal", f"the signal must be one of {', '.join(SIGNALS)}")
    return SIGNALS[name]


def unit_spelled(text: str) -> str | None:
    """Our name for a unit, however it is written. None if it is none of ours."""
    return _UNIT_OF_SPELLING.get("".join(text.lower().split()))


def interpret(
    signal: Signal, value: float | str, unit: str | None, limit: float | None = None
) -> tuple[float, str, float, int]:
    """Check one value. Returns it as published, its unit, it in the default unit, and its kind."""
    stated = unit is not None
    unit = _unit_of(signal, unit)
    kind = MEASURED
    if isinstance(value, str):
        kind = BELOW_RANGE if value == "low" else ABOVE_RANGE
        if limit is None:
            if signal.sensor_range is None:
                raise UnusableError("invalid_value", f'a "{value}" {signal.name} needs its `limit`')
            usual = signal.sensor_range[kind == ABOVE_RANGE]
            limit = round(in_unit(usual, unit), UNITS[unit].decimals)
        value = limit
    if not math.isfinite(value):
        raise UnusableError("invalid_value", "the value is not a finite number")
    if value <= 0 < signal.lowest:
        raise UnusableError("no_signal", "zero and negative values mean no signal")
    if not stated and value < signal.ambiguous_below:
        raise UnusableError(
            "ambiguous_unit",
            f"{signal.name} under {signal.ambiguous_below:g} with no unit is probably "
            f"{signal.other_unit}: state the unit",
        )
    if not stated and signal.other_unit and value > signal.highest:
        unit = signal.other_unit  # 98.6 can only be °F
    level = to_level(value, unit)
    if not signal.lowest <= level <= signal.highest:
        shown = unit if stated else signal.unit
        raise UnusableError("impossible_value", f"not a possible {signal.name} in {shown}")
    return value, unit, level, kind


def _unit_of(signal: Signal, text: str | None) -> str:
    if text is None or signal.any_unit:
        return signal.unit
    unit = unit_spelled(text)
    if unit is None or unit not in (signal.unit, signal.other_unit):
        raise UnusableError(
            "unknown_unit", f"not a unit of {signal.name}, which is in {signal.unit}"
        )
    return unit


def to_level(value: float, unit: str) -> float:
    """A value in the default unit, on the side of each clinical edge where its source has it."""
    scale = UNITS[unit]
    if scale.size == 1:
        return value
    level = round((value - scale.zero) * scale.size, 2)
    for own_edge, edge in scale.edges:
        if value == own_edge:
            return edge
        if value < own_edge and level >= edge:
            return edge - 0.01
    return level


@lru_cache(maxsize=4096)  # `round` is slow, and sensors give few distinct values
def in_unit(level: float, unit: str) -> float:
    """A level in the default unit, as it is published in `unit`."""
    scale = UNITS[unit]
    for own_edge, edge in scale.edges:
        if level == edge:
            return own_edge
    return round(level / scale.size + scale.zero, scale.published_decimals)


def publishable_fill(signal: Signal, fill: ArrayLike) -> NDArray[np.float64]:
    """A model's values and bounds, held to what is possible and rounded to tenths."""
    return np.asarray(fill, np.float64).clip(signal.lowest, signal.highest).round(1)
