"""Whose readings a message held, when it is too large or too broken to be parsed."""

import re
from contextlib import suppress

import msgspec

from vitalmend.stream.inputs.payloads import hl7v2

_SEARCHED_BYTES = 1024 * 1024
_MOST_SUBJECTS = 64
_TEXT = rb'"(?:[^"\\]|\\.){1,256}"'
_SUBJECT = re.compile(rb'"subject"\s*:\s*(%s|\d{1,20}(?=\s*[,}]))' % _TEXT)
_PATIENT = re.compile(rb'"reference"\s*:\s*"((?:[^"\s]{0,200}/)?Patient/[^/"\s]{1,64})["/]')
_FHIR = re.compile(rb'^\s*<|"(resourceType|valueQuantity|fullUrl)"')


def subjects_in(payload: bytes) -> list[str] | None:
    """The subjects that the text names. None if it is of a form that goes by the Kafka key."""
    payload = payload[:_SEARCHED_BYTES]
    if hl7v2.START.match(payload):
        names = hl7v2.patients_in(payload.decode(errors="backslashreplace"), _MOST_SUBJECTS)
    elif _FHIR.search(payload):
        names = [name.decode(errors="replace") for name in _PATIENT.findall(payload)]
    else:
        names = []
        for spelled in dict.fromkeys(_SUBJECT.findall(payload)):
            with suppress(msgspec.DecodeError, ValueError):
                names.append(str(msgspec.json.decode(spelled)))
        if not names:
            return None
    return list(dict.fromkeys(names))[:_MOST_SUBJECTS]
