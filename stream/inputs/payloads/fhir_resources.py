"""The parts of FHIR R4 resources that are read, and whom and what they refer to."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from vitalmend.stream.inputs.payloads.devices import named_source, serial_source
from vitalmend.stream.inputs.payloads.entries import shaped

Resource = dict[str, Any]

_PATIENT = re.compile(r"((?:.*/)?Patient/[^/\s]+)(?:/_history/[^/]+)?")
_BY_IDENTIFIER = re.compile(r"Patient\?identifier=([^&]+)")


class Element(msgspec.Struct, rename="camel"):
    pass


class Coding(Element):
    code: str = ""


class Concept(Element):
    coding: list[Coding] = []

    @property
    def codes(self) -> list[str]:
        return [coding.code for coding in self.coding]


class Quantity(Element):
    value: float | None = None
    comparator: str | None = None
    code: str | None = None
    unit: str | None = None


class SampledData(Element):
    origin: Quantity
    period: Annotated[float, msgspec.Meta(gt=0, le=86_400_000)]  # milliseconds
    factor: float = 1.0
    lower_limit: float | None = None
    upper_limit: float | None = None
    dimensions: Annotated[int, msgspec.Meta(ge=1, le=1)] = 1
    data: str = ""


class Period(Element):
    start: str | None = None
    end: str | None = None


class Identifier(Element):
    system: str | None = None
    value: str | None = None


class Reference(Element):
    reference: str | None = None
    type: str | None = None
    identifier: Identifier | None = None
    display: str | None = None


class Component(Element):
    code: Concept
    value_quantity: Quantity | None = None
    value_sampled_data: SampledData | None = None
    data_absent_reason: Concept | None = None


class Observation(Component):
    status: str | None = None
    subject: Reference | None = None
    device: Reference | None = None
    effective_date_time: str | None = None
    effective_instant: str | None = None
    effective_period: Period | None = None
    component: list[Component] = []
    contained: list[Resource] = []


class Patient(Element):
    id: str | None = None
    identifier: Annotated[list[Identifier], msgspec.Meta(max_length=100)] = []


class BundleEntry(Element):
    full_url: str | None = None
    resource: Resource | None = None


class Bundle(Element):
    entry: list[BundleEntry] = []


def source_of(observation: Observation, bundled: Mapping[str, Resource]) -> str | None:
    device = observation.device or Reference()
    reference = (device.reference or "").partition("/_history/")[0]
    if reference.startswith("urn:") and (own_id := bundled.get(reference, {}).get("id")):
        reference = f"Device/{own_id}"
    if reference and not reference.startswith(("#", "urn:")):  # those differ in every message
        return serial_source("/".join(reference.split("/")[-2:]))
    serial = device.identifier.value if device.identifier else None
    return serial_source(serial) or named_source(device.display)


def subject_of(observation: Observation, bundled: Mapping[str, Resource]) -> str:
    """The patient, or "". A location, a device or a group is nobody."""
    subject = observation.subject or Reference()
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
    patient = shaped(resource, Patient, "the Patient")
    if patient.id:
        return f"Patient/{patient.id}"
    return next(filter(None, map(_token, patient.identifier)), "")


def _token(identifier: Identifier) -> str:
    if not identifier.value:
        return ""
    return f"{identifier.system}|{identifier.value}" if identifier.system else identifier.value
