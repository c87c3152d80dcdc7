"""FHIR R4 Observations, alone or in Bundles."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from msgspec.structs import replace

from vitalmend.stream.inputs.payloads.codes import (
    ANY_MEAN,
    ANY_PRESSURE,
    CUFF_SIGNAL,
    PRESSURE_PANELS,
    SIGNAL_OF_CODE,
    UNIT_OF_CODE,
    best_code,
    unit_named,
)
from vitalmend.stream.inputs.payloads.entries import (
    LAST_YEAR,
    YEARS,
    AbsentError,
    Entry,
    NotAReadingError,
    Value,
    blaming,
    glucose_unit_in,
    iso_time,
    shaped,
    withdrawal,
)
from vitalmend.stream.inputs.payloads.fhir_resources import (
    Bundle,
    Component,
    Observation,
    Period,
    Quantity,
    Resource,
    SampledData,
    source_of,
    subject_of,
)
from vitalmend.stream.readings import Reading, UnusableError
from vitalmend.stream.signals import SIGNALS

_LONGEST_PERIOD = timedelta(minutes=15)  # one value for longer than this is a summary
_BOUNDS: dict[str, Value] = {"<": "low", "<=": "low", ">": "high", ">=": "high"}
_WITHDRAWN = ("entered-in-error", "cancelled")
_CORRECTED = ("amended", "corrected")


def resource_entries(resource: Resource, bundled: Mapping[str, Resource]) -> Iterator[Entry]:
    """`bundled` holds the other resources of the Bundle, by their full URL."""
    try:
        if resource.get("resourceType") == "Bundle":
            entries = shaped(resource, Bundle, "the Bundle").entry
            bundled = {e.full_url: e.resource for e in entries if e.full_url and e.resource}
            for entry in entries:
                yield from resource_entries(entry.resource or {}, bundled)
        elif resource.get("resourceType") == "Observation":
            observation = _observation(resource, bundled)
            yield from _observation_entries(observation, bundled)
        else:
            yield NotAReadingError("FHIR resources other than Observations")
    except UnusableError as error:
        yield error


def _observation(resource: Resource, bundled: Mapping[str, Resource]) -> Observation:
    try:
        return shaped(resource, Observation, "the Observation")
    except UnusableError:
        named = {name: resource[name] for name in ("code", "subject") if name in resource}
        known = shaped(named, Observation, "the Observation")
        if code := best_code(known.code.codes):
            with blaming(subject_of(known, bundled), SIGNAL_OF_CODE[code]):
                raise
        raise


def _observation_entries(
    observation: Observation, bundled: Mapping[str, Resource]
) -> Iterator[Entry]:
    every_part = (observation, *observation.component)
    parts = [(part, code) for part in every_part if (code := best_code(part.code.codes))]
    if not parts:
        raise NotAReadingError("Observations of other things")
    subject, source = subject_of(observation, bundled), source_of(observation, bundled)
    status = (observation.status or "").strip().lower()
    by_cuff = _is_by_cuff(observation, [code for _, code in parts])
    for part, code in parts:
        signal = SIGNAL_OF_CODE[code]
        if by_cuff and code in ANY_PRESSURE:
            signal = CUFF_SIGNAL[signal]
        try:
            with blaming(subject, signal) as lost:
                lost.time = _time(observation)
                blank = withdrawal(subject, signal, lost.time, source)
                if part.value_sampled_data:
                    yield from _samples(blank, code, status, part.value_sampled_data)
                elif _is_summary(observation):
                    raise NotAReadingError("Observations that sum up more than 15 minutes")
                else:
                    yield _single(blank, code, status, part)
        except UnusableError as error:
            yield error


def _is_by_cuff(observation: Observation, codes: list[str]) -> bool:
    """Whether the pressures that do not say how they were taken are a cuff's."""
    if specific := [code for code in codes if code not in ANY_PRESSURE]:
        return any(SIGNALS[SIGNAL_OF_CODE[code]].cuff_of for code in specific)
    # Systolic over diastolic, with no mean, is how a cuff's reading is charted.
    return ANY_MEAN not in codes and any(code in PRESSURE_PANELS for code in observation.code.codes)


def _single(blank: Reading, code: str, status: str, part: Component) -> Reading:
    """`blank` is the withdrawal of this part's reading."""
    quantity, corrects = part.value_quantity or Quantity(), status in _CORRECTED
    if status in _WITHDRAWN or (corrects and quantity.value is None):
        return blank
    if quantity.value is None:
        absent = AbsentError("the Observation's value is absent")
        is_error = part.data_absent_reason and "error" in part.data_absent_reason.codes
        raise UnusableError(absent.reason, str(absent)) if is_error else absent
    if quantity.comparator and quantity.comparator not in _BOUNDS:
        raise UnusableError("invalid_value", "the comparator is not <, <=, >= or >")
    return replace(
        blank,
        value=_BOUNDS.get(quantity.comparator or "", quantity.value),
        limit=quantity.value if quantity.comparator else None,
        unit=_unit(quantity, code),
        corrects=corrects,
    )


def _unit(quantity: Quantity, code: str) -> str | None:
    if quantity.code:
        return unit_named(quantity.code)
    if code in UNIT_OF_CODE:
        return glucose_unit_in(quantity.unit or "") or UNIT_OF_CODE[code]
    # Free text for a rate has countless spellings of one unit; a pressure may be in kPa.
    has_two_units = SIGNALS[SIGNAL_OF_CODE[code]].other_unit
    return unit_named(quantity.unit) if quantity.unit and has_two_units else None


def _time(observation: Observation) -> datetime:
    period = observation.effective_period or Period()
    return iso_time(
        observation.effective_date_time or observation.effective_instant or period.start or ""
    )


def _is_summary(observation: Observation) -> bool:
    period = observation.effective_period
    if not (period and period.start and period.end):
        return False
    start, end = iso_time(period.start), iso_time(period.end)
    if start.tzinfo is None or end.tzinfo is None:
        start, end = start.replace(tzinfo=None), end.replace(tzinfo=None)
    return end - start > _LONGEST_PERIOD


def _samples(blank: Reading, code: str, status: str, sampled: SampledData) -> Iterator[Entry]:
    unit, cadence_s = _unit(sampled.origin, code), sampled.period / 1000
    usual = replace(blank, unit=unit, cadence_s=cadence_s, corrects=status in _CORRECTED)
    for index, word in enumerate(sampled.data.split()):
        time = blank.time + timedelta(milliseconds=index * sampled.period)
        if time.year > LAST_YEAR:
            raise UnusableError("invalid_time", YEARS)
        if status in _WITHDRAWN or (usual.corrects and word == "E"):
            yield replace(blank, time=time)
            continue
        try:
            with blaming(blank.subject, blank.signal, time):
                value, limit = _sample(word, sampled)
        except UnusableError as error:
            yield error
        else:
            yield replace(usual, time=time, value=value, limit=limit)


def _sample(word: str, sampled: SampledData) -> tuple[Value, float | None]:
    if word == "L":
        return "low", sampled.lower_limit
    if word == "U":
        return "high", sampled.upper_limit
    if word == "E":
        raise UnusableError("device_error", "the sample is marked as an error")
    try:
        return round((sampled.origin.value or 0.0) + sampled.factor * float(word), 9), None
    except ValueError:
        raise UnusableError("invalid_value", "the sample is not a number, L, U or E") from None
