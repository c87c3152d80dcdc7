"""A JSON Schema for each topic and an AsyncAPI document, made from the message types."""

from datetime import datetime
from importlib.metadata import version
from typing import Any, get_args

import msgspec

from vitalmend.stream.clinical.rules import rules_for
from vitalmend.stream.messages import SCHEMA_VERSION, TOPIC_TYPES
from vitalmend.stream.readings import Reading
from vitalmend.stream.signals import SIGNALS
from vitalmend.stream.subjects import SubjectSettings

INPUT_TYPES: dict[str, type[msgspec.Struct]] = {"readings": Reading, "subjects": SubjectSettings}
TYPES: dict[str, type[msgspec.Struct]] = {**INPUT_TYPES, **TOPIC_TYPES}

Document = dict[str, Any]

_KEY = {"type": "string", "description": "The subject, in UTF-8."}


def topic_schema(topic: str) -> Document:
    """In draft 7, which AsyncAPI and schema registries both read."""
    return {"$schema": "http://json-schema.org/draft-07/schema#", **_payload(topic)}


def _payload(topic: str) -> Document:
    kind = TYPES[topic]
    _, components = msgspec.json.schema_components([kind])
    schema: Document = components[kind.__name__]
    properties = schema["properties"]
    for field in msgspec.structs.fields(kind):
        if datetime in (field.type, *get_args(field.type)):
            properties[field.name]["format"] = "date-time"
    # msgspec writes a tuple in a later draft's terms, and a nested type as a reference.
    if topic == "burden":
        pair = {"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2}
        properties["interval"]["anyOf"][0]["additionalProperties"] = pair
    if topic == "forecasts":
        properties["horizons"]["items"] = components["Horizon"]
    # Output stays open to new fields, signals and kinds, so that an upgrade breaks no subscriber.
    if topic == "readings":
        properties["signal"]["enum"] = list(SIGNALS)
    elif topic == "subjects":
        kinds = (rule.kind for signal in SIGNALS for rule in rules_for(signal).rules)
        properties["thresholds"]["propertyNames"] = {"enum": list(dict.fromkeys(kinds))}
    else:
        properties["schema_version"] = {"type": "integer", "const": SCHEMA_VERSION}
        if not kind.__struct_config__.omit_defaults:
            schema["required"] = list(properties)
    return schema


def asyncapi(prefix: str) -> Document:
    """The agent's side: it receives the input topics and sends the others."""
    channels, operations, messages = {}, {}, {}
    for topic, kind in TYPES.items():
        name, payload = kind.__name__, _payload(topic)
        messages[name] = {
            "summary": payload["description"],
            "payload": payload,
            "bindings": {"kafka": {"key": _KEY}},
        }
        policy = "compact" if topic == "subjects" else "delete"
        channels[topic] = {
            "address": prefix + topic,
            "messages": {name: {"$ref": f"#/components/messages/{name}"}},
            "bindings": {"kafka": {"topicConfiguration": {"cleanup.policy": [policy]}}},
        }
        action = "receive" if topic in INPUT_TYPES else "send"
        operations[action + topic.title()] = {
            "action": action,
            "channel": {"$ref": f"#/channels/{topic}"},
        }
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "vitalmend",
            "version": version("vitalmend"),
            "description": "Live vitals in; filled traces, alerts, burden and embeddings out. "
            "Delivery is at least once, and a message's `revision` makes a repeat harmless.",
        },
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": operations,
        "components": {"messages": messages},
    }


def documents(prefix: str) -> dict[str, Document]:
    """All of them, by file name."""
    schemas = {f"{topic}.schema.json": topic_schema(topic) for topic in TYPES}
    return {**schemas, "asyncapi.json": asyncapi(prefix)}
