"""Where the token of an OAUTHBEARER login comes from. aiokafka asks at each new connection."""

import asyncio
import time
from pathlib import Path

import aiohttp
import msgspec
from aiokafka.abc import AbstractTokenProvider

from vitalmend.agent.kafka.settings import KafkaSettings

_TIMEOUT_S = 10


class TokenError(OSError):
    """aiokafka takes an `OSError` for a failed connection, and tries again."""


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 0


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._token, self._renew_at = "", 0.0

    def extensions(self) -> dict[str, str]:
        pairs = self._settings.sasl_extensions
        return dict(pair.split("=", 1) for pair in pairs.split(",")) if pairs else {}

    async def token(self) -> str:
        if time.time() >= self._renew_at:
            self._token, lifetime_s = await self._fetch()
            self._renew_at = time.time() + lifetime_s / 2
        return self._token

    async def _fetch(self) -> tuple[str, float]:
        settings = self._settings
        if settings.sasl_token_file is not None:  # whoever writes it keeps it fresh
            return await asyncio.to_thread(_read, settings.sasl_token_file), 0
        if settings.msk_region is not None:
            return await asyncio.to_thread(_sign_for_msk, settings.msk_region)
        return await _ask_for_grant(settings)


def _read(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise TokenError(f"{file} is not UTF-8 text") from None


def _sign_for_msk(region: str) -> tuple[str, float]:
    from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

    try:
        token, expiry_ms = MSKAuthTokenProvider.generate_auth_token(region)
    except Exception as error:  # botocore's errors share no base with the signer's
        raise TokenError(f"cannot sign in to MSK: {error}") from error
    return token, expiry_ms / 1000 - time.time()


async def _ask_for_grant(settings: KafkaSettings) -> tuple[str, float]:
    """OAuth's client credentials grant (RFC 6749, section 4.4)."""
    assert settings.sasl_token_url and settings.sasl_password
    form = {
        "grant_type": "client_credentials",
        "client_id": settings.sasl_username,
        "client_secret": settings.sasl_password.get_secret_value(),
        **({"scope": settings.sasl_scope} if settings.sasl_scope else {}),
    }
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_TIMEOUT_S)) as session,
            session.post(settings.sasl_token_url, data=form, allow_redirects=False) as response,
        ):
            if response.status != 200:
                raise TokenError(f"sasl_token_url answered with HTTP {response.status}")
            grant = msgspec.json.decode(await response.read(), type=_Grant, strict=False)
    except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError) as error:
        raise TokenError(f"sasl_token_url gave no token ({type(error).__name__})") from None
    return grant.access_token, grant.expires_in
