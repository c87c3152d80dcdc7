"""FHIR R4 Observations, alone or in Bundles."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Annotated, Any

import msgspec

from vitalmend.stream.inputs.payloads.codes import SIGNAL_OF_CODE, UNIT_OF_CODE, unit_named
from vitalmend.stream.inputs.payloads.entries import (
    LAST_YEAR,
    YEARS,
    Entry,
    NotAReadingError,
    Value,
    glucose_unit_in,
    iso_time,
    shaped,
)
from vitalmend.stream.readings import Reading, UnusableError

Resource = dict[str, Any]

_LONGEST_PERIOD = timedelta(minutes=15)  # one value for longer than this is a summary
_BOUNDS: dict[str, Value] = {"<": "low", "<=": "low", ">": "high", ">=": "high"}
_PATIENT = re.compile(r"((?:.*/)?Patient/[^/\s]+)(?:/_history/[^/]+)?")
_BY_IDENTIFIER = re.compile(r"Patient\?identifier=([^&]+)")


class _Element(msgspec.Struct, rename="camel"):
    pass


class _Coding(_Element):
    code: str = ""


class _Concept(_Element):
    coding: list[_Coding] = []


class _Quantity(_Element):
    value: float | None = None
    comparator: str | None = None
    code: str | None = None
    unit: str | None = None


class _SampledData(_Element):
    origin: _Quantity
    period: Annotated[float, msgspec.Meta(gt=0, le=86_400_000)]  # milliseconds
    factor: float = 1.0
    lower_limit: float | None = None
    upper_limit: float | None = None
    dimensions: Annotated[int, msgspec.Meta(ge=1, le=1)] = 1
    data: str = ""


class _Period(_Element):
    start: str | None = None
    end: str | None = None


class _Identifier(_Element):
    system: str | None = None
    value: str | None = None


class _Reference(_Element):
    reference: str | None = None
    type: str | None = None
    identifier: _Identifier | None = None


class _Component(_Element):
    code: _Concept
    value_quantity: _Quantity | None = None
    value_sampled_data: _SampledData | None = None


class _Observation(_Component):
    status: str | None = None
    subject: _Reference | None = None
    effective_date_time: str | None = None
    effective_instant: str | None = None
    effective_period: _Period | None = None
    component: list[_Component] = []
    contained: list[Resource] = []


class _Patient(_Element):
    id: str | None = None
    identifier: Annotated[list[_Identifier], msgspec.Meta(max_length=100)] = []


class _BundleEntry(_Element):
    full_url: str | None = None
    resource: Resource | None = None


class _Bundle(_Element):
    entry: list[_BundleEntry] = []


def resource_entries(resource: Resource, bundled: Mapping[str, Resource]) -> Iterator[Entry]:
    """`bundled` holds the other resources of the Bundle, by their full URL."""
    try:
        if resource.get("resourceType") == "Bundle":
            entries = shaped(resource, _Bundle, "the Bundle").entry
            bundled = {e.full_url: e.resource for e in entries if e.full_url and e.resource}
            for entry in entries:
                yield from resource_entries(entry.resource or {}, bundled)
        elif resource.get("resourceType") == "Observation":
            observation = shaped(resource, _Observation, "the Observation")
            yield from _observation_entries(observation, bundled)
        else:
            yield NotAReadingError("FHIR resources other than Observations")
    except UnusableError as error:
        yield error


def _observation_entries(
    observation: _Observation, bundled: Mapping[str, Resource]
) -> Iterator[Entry]:
    parts = [
        (part, code) for part in (observation, *observation.component) if (code := _code(part))
    ]
    if not parts:
        raise NotAReadingError("Observations of other things")
    if (observation.status or "").lower() in ("entered-in-error", "cancelled"):
        raise UnusableError("withdrawn", "the Observation is cancelled or was entered in error")
    subject, time = _subject(observation, bundled), _time(observation)
    for part, code in parts:
        quantity = part.value_quantity
        if part.value_sampled_data:
            yield from _samples(subject, code, time, part.value_sampled_data)
        elif quantity is None or quantity.value is None:
            yield UnusableError("no_value", "the Observation's value is absent")
        elif _is_summary(observation):
            yield NotAReadingError("Observations that sum up more than 15 minutes")
        elif quantity.comparator and quantity.comparator not in _BOUNDS:
            yield UnusableError("invalid_value", "the comparator is not <, <=, >= or >")
        else:
            value = _BOUNDS.get(quantity.comparator or "", quantity.value)
            limit = quantity.value if quantity.comparator else None
            signal, unit = SIGNAL_OF_CODE[code], _unit(quantity, code)
            yield Reading(subject, signal, time, value, unit, source="fhir", limit=limit)


def _code(part: _Component) -> str | None:
    codes = [coding.code for coding in part.code.coding if coding.code in SIGNAL_OF_CODE]
    # A cuff's reading also carries the general code for mean pressure.
    return max(codes, key=lambda code: SIGNAL_OF_CODE[code] == "map_cuff", default=None)


def _unit(quantity: _Quantity, code: str) -> str | None:
    if quantity.code:
        return unit_named(quantity.code)
    if code in UNIT_OF_CODE:
        return glucose_unit_in(quantity.unit or "") or UNIT_OF_CODE[code]
    # Free text for a rate has countless spellings of one unit; for a pressure it may be kPa.
    return quantity.unit if SIGNAL_OF_CODE[code].startswith("map") else None


def _time(observation: _Observation) -> datetime:
    period = observation.effective_period or _Period()
    return iso_time(
        observation.effective_date_time or observation.effective_instant or period.start or ""
    )


def _is_summary(observation: _Observation) -> bool:
    period = observation.effective_period
    if not (period and period.start and period.end):
        return False
    start, end = iso_time(period.start), iso_time(period.end)
    if start.tzinfo is None or end.tzinfo is None:
        start, end = start.replace(tzinfo=None), end.replace(tzinfo=None)
    return end - start > _LONGEST_PERIOD


def _samples(subject: str, code: str, start: datetime, sampled: _SampledData) -> Iterator[Entry]:
    signal, unit = SIGNAL_OF_CODE[code], _unit(sampled.origin, code)
    for index, word in enumerate(sampled.data.split()):
        time = start + timedelta(milliseconds=index * sampled.period)
        if time.year > LAST_YEAR:
            raise UnusableError("invalid_time", YEARS)
        value: Value
        limit = None
        if word == "L":
            value, limit = "low", sampled.lower_limit
        elif word == "U":
            value, limit = "high", sampled.upper_limit
        elif word == "E":
            yield UnusableError("device_error", "the sample is marked as an error")
            continue
        else:
            try:
                value = round((sampled.origin.value or 0.0) + sampled.factor * float(word), 9)
            except ValueError:
                yield UnusableError("invalid_value", "the sample is not a number, L, U or E")
                continue
        yield Reading(subject, signal, time, value, unit, sampled.period / 1000, "fhir", limit)


def _subject(observation: _Observation, bundled: Mapping[str, Resource]) -> str:
    """The patient, or "". A location, a device or a group is nobody."""
    subject = observation.subject or _Reference()
    if subject.type not in (None, "Patient"):
        return ""
    reference = (subject.reference or "").strip()
    if named := _PATIENT.fullmatch(reference) or _BY_IDENTIFIER.fullmatch(reference):
        return named[1]
    if reference.startswith("#"):
        inside = (r for r in observation.contained if r.get("id") == reference[1:])
        # A contained resource's id means nothing outside its container.
        return _patient_name({**next(inside, {}), "id": None})
    if reference in bundled:
        target = bundled[reference]
        return _patient_name(target) or (
            reference if target.get("resourceType") == "Patient" else ""
        )
    if subject.identifier and (not reference or reference.startswith("urn:")):
        return _token(subject.identifier)
    return reference if reference.startswith("urn:") else ""


def _patient_name(resource: Resource) -> str:
    if resource.get("resourceType") != "Patient":
        return ""
    patient = shaped(resource, _Patient, "the Patient")
    if patient.id:
        return f"Patient/{patient.id}"
    return next(filter(None, map(_token, patient.identifier)), "")


def _token(identifier: _Identifier) -> str:
    if not identifier.value:
        return ""
    return f"{identifier.system}|{identifier.value}" if identifier.system else identifier.value
