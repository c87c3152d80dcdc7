"""Where the worker listens, and who may see the page."""

import re
from ipaddress import ip_address
from typing import Annotated, Any, Self

from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_settings import NoDecode

from vitalmend.agent.settings.flags import Settings

DEFAULT_PORT = 6066
_SHORTEST_TOKEN = 16


class WebSettings(Settings):
    web_bind: str = Field(
        "127.0.0.1",
        description="The IP address to listen on. Any but loopback needs VITALMEND_WEB_TOKEN.",
    )
    web_port: int | None = Field(
        None,
        ge=0,
        le=65_535,
        description=f"The port of the page and metrics. By default the first free one from "
        f"{DEFAULT_PORT}; 0 takes any.",
    )
    web_hosts: Annotated[list[str] | None, NoDecode] = Field(
        None, description="Host names by which the page is reached, with commas between."
    )
    web_token: SecretStr | None = Field(None, description="The page asks for it.")
    page: bool = Field(True, description="Serve the page. Health and metrics are always served.")

    @property
    def on_loopback(self) -> bool:
        return ip_address(self.web_bind).is_loopback

    @field_validator("web_bind")
    @classmethod
    def _is_an_address(cls, address: str) -> str:
        address = address.strip().strip("[]")
        try:
            return "127.0.0.1" if address.lower() == "localhost" else str(ip_address(address))
        except ValueError:
            raise ValueError("write an IP address with no port, such as 127.0.0.1") from None

    @field_validator("web_hosts", mode="before")
    @classmethod
    def _split_names(cls, names: Any) -> Any:
        return names.replace(",", " ").split() if isinstance(names, str) else names

    @field_validator("web_hosts")
    @classmethod
    def _are_names(cls, names: list[str] | None) -> list[str] | None:
        if not all(re.fullmatch(r"[\w.-]+", name, re.ASCII) for name in names or ()):
            raise ValueError("write whole names with no scheme or port, such as ward.example.org")
        return names and [name.lower().rstrip(".") for name in names]

    @field_validator("web_token")
    @classmethod
    def _is_hard_to_guess(cls, token: SecretStr | None) -> SecretStr | None:
        if token is None:
            return None
        text = token.get_secret_value().strip()  # a token read from a file ends in a newline
        if len(text) < _SHORTEST_TOKEN or not re.fullmatch(r"[!-~]+", text):
            raise ValueError(
                f"use {_SHORTEST_TOKEN} or more ASCII characters with no spaces, such as the "
                "output of `openssl rand -hex 24`"
            )
        return SecretStr(text)

    @model_validator(mode="after")
    def _is_guarded(self) -> Self:
        if self.page and not self.on_loopback and self.web_token is None:
            raise ValueError(
                f"web_bind {self.web_bind} would show health data to the network: set "
                "VITALMEND_WEB_TOKEN, or serve only health and metrics with --no-page"
            )
        return self
