"""A reading's `source`, from what an input calls its device."""

import hashlib
import re
from functools import lru_cache

_LONGEST = 64
_PRODUCTS = (
    "aaps abbott android api app apple bluetooth bridge bubble carelink cgm connect dex dexcom "
    "diabox eversense follower freestyle glimp guardian health iphone juggluco libre lingo link "
    "loop medtronic medtrum miaomiao minimed monitor native nightscout one openaps phone plus "
    "pump reader receiver sensor share sibionics spike stelo swift tandem transmitter trio up "
    "uploader watch xdrip"
)
_PRODUCT = re.compile(f"(?:{'|'.join(_PRODUCTS.split())})+[a-z]?|[a-z]", re.IGNORECASE)
_LETTERS = re.compile(r"[^\W\d_]+")


def serial_source(serial: str | None) -> str | None:
    """For a field that holds a serial number or another identifier."""
    serial = (serial or "").strip()
    return _digest(serial) if len(serial) > _LONGEST else serial or None


def named_source(name: str | None) -> str | None:
    """For free text, such as "Anna's iPhone". Only words that name products are kept."""
    name = (name or "").strip()
    return _digest(name) if len(name) > _LONGEST else _without_people(name) or None


@lru_cache(maxsize=1024)
def _without_people(name: str) -> str:
    words = _LETTERS.findall(name)
    products = [word for word in words if _PRODUCT.fullmatch(word)]
    if products == words:
        return name
    return " ".join([*(word for word in products if len(word) > 1), _digest(name)])


def _digest(text: str) -> str:
    """Keeps two devices apart without showing what either is called."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]
