"""Which feeds run. `serve` takes all of these groups, and each `feed` command its own."""

import re
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator
from pydantic_settings import NoDecode

from vitalmend.agent.settings.flags import Settings
from vitalmend.agent.settings.locale import LocaleSettings
from vitalmend.stream.readings import MAX_SUBJECT_LENGTH, InputError

_NAMED = re.compile(r"([^=/?]+)=(.+)")


def _split(items: Any) -> Any:
    if isinstance(items, str):
        return [item.strip() for item in re.split(r"[,\n]", items) if item.strip()]
    return items


Items = Annotated[list[str] | None, NoDecode, BeforeValidator(_split)]


class Account(NamedTuple):
    """One person at one service."""

    subject: str | None
    address: str
    secret: str | None


class PollingSettings(Settings):
    subject: str | None = Field(
        None,
        min_length=1,
        max_length=MAX_SUBJECT_LENGTH,
        description="Whose readings these are, where their source names nobody.",
    )
    interval_s: float = Field(60, gt=0, le=3600, description="Seconds between polls.")
    allow_http: bool = Field(False, description="Send a secret to another machine without TLS.")

    def _accounts(self, items: list[str], secrets: SecretStr | None, name: str) -> list[Account]:
        """Items are `[SUBJECT=]ADDRESS`. Several have their secrets as `SUBJECT=SECRET,...`."""
        text = secrets.get_secret_value() if secrets else ""
        pairs = [
            (named[1].strip(), named[2].strip())
            if (named := _NAMED.fullmatch(item))
            else ("", item)
            for item in items
        ]
        if any(len(subject) > MAX_SUBJECT_LENGTH for subject, _ in pairs):
            raise InputError(f"a subject may have {MAX_SUBJECT_LENGTH} characters")
        if any(re.search(r"\s", address) for _, address in pairs):
            raise InputError("put a comma between two feeds")
        if len(pairs) == 1:
            subject = pairs[0][0] or self.subject
            return [Account(subject, pairs[0][1], text.removeprefix(f"{subject}=") or None)]
        if self.subject and not all(subject for subject, _ in pairs):
            raise InputError("--subject names one person: name several as anna=...,ben=...")
        subjects = "|".join(re.escape(subject) for subject, _ in pairs if subject) or "(?!)"
        before, *found = re.split(rf"(?:^|[\s,]+)({subjects})=", text.strip())
        if before:
            raise InputError(f"with several people, write {name} as anna=...,ben=...")
        by_subject = dict(zip(found[::2], found[1::2], strict=True))
        return [Account(who or None, address, by_subject.get(who)) for who, address in pairs]


class NightscoutSettings(PollingSettings):
    nightscout: Items = Field(
        None, description="Nightscout sites to follow, as URL or SUBJECT=URL, with commas between."
    )
    nightscout_token: SecretStr | None = Field(None, description="An access token that can read.")
    history_days: float = Field(
        7,
        gt=0,
        le=90,
        description="Days before the newest entry to fetch, and to watch for backfill.",
    )

    def nightscout_accounts(self) -> list[Account]:
        if not self.nightscout:
            return []
        name = "VITALMEND_NIGHTSCOUT_TOKEN"
        accounts = self._accounts(self.nightscout, self.nightscout_token, name)
        if any("=" in (account.secret or "") for account in accounts):
            raise InputError(f"{name} has a token for a subject that no site is named after")
        return accounts


class DexcomSettings(PollingSettings):
    dexcom: Items = Field(
        None,
        description="Dexcom Share accounts to follow, as USERNAME or SUBJECT=USERNAME, with "
        "commas between.",
    )
    dexcom_password: SecretStr | None = Field(None, description="The Dexcom account's password.")
    dexcom_region: Literal["us", "ous", "jp"] = Field(
        "us", description="Where the accounts are held: us, jp, or ous for anywhere else."
    )
    dexcom_url: str | None = Field(
        None, description="A server that speaks Dexcom Share's API, in place of the region's."
    )

    def dexcom_accounts(self) -> list[Account]:
        if not self.dexcom:
            return []
        accounts = self._accounts(self.dexcom, self.dexcom_password, "VITALMEND_DEXCOM_PASSWORD")
        if not all(account.secret for account in accounts):
            raise InputError(
                "put the password in VITALMEND_DEXCOM_PASSWORD, or those of several named "
                "accounts as anna=...,ben=..."
            )
        return accounts


class MllpSettings(LocaleSettings):
    mllp_port: int | None = Field(
        None, ge=0, le=65_535, description="Take HL7 v2 over MLLP on this port, usually 2575."
    )
    mllp_bind: str = Field(
        "127.0.0.1",
        description="The IP address to take HL7 on. Any but loopback needs --mllp-allow.",
    )
    mllp_allow: Items = Field(
        None, description="Addresses or networks that may send HL7, such as 10.0.8.0/24."
    )

    @property
    def mllp_senders(self) -> list[IPv4Network | IPv6Network]:
        return [ip_network(item, strict=False) for item in self.mllp_allow or ()]

    @field_validator("mllp_bind")
    @classmethod
    def _check_mllp_bind(cls, address: str) -> str:
        return "127.0.0.1" if address == "localhost" else str(ip_address(address.strip("[] ")))

    @model_validator(mode="after")
    def _check_mllp_senders(self) -> Self:
        if not self.mllp_senders and not ip_address(self.mllp_bind).is_loopback:
            raise ValueError(
                f"MLLP has no password, so mllp_bind {self.mllp_bind} would let the whole network "
                "write readings: list the senders in --mllp-allow"
            )
        return self


class FeedSettings(NightscoutSettings, DexcomSettings, MllpSettings):
    pass
