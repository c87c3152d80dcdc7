"""Turns a settings class into a command's flags."""

import difflib
import functools
import importlib
import pkgutil
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
from pydantic import SecretStr, ValidationError
from pydantic.fields import FieldInfo
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
    TomlConfigSettingsSource,
)

from vitalmend.agent import commands
from vitalmend.stream.readings import InputError

CONFIG_VARIABLE = "VITALMEND_CONFIG"


class Settings(BaseSettings):
    """Base of every group of settings. A command's class inherits the groups that it needs."""

    model_config = SettingsConfigDict(
        env_prefix="VITALMEND_", env_ignore_empty=True, extra="ignore", hide_input_in_errors=True
    )


S = TypeVar("S", bound=Settings)

_IN_USE: list[type[Settings]] = []


def load(kind: type[S], flags: dict[str, Any], config: Path | None = None) -> S:
    """A command's settings."""
    try:
        return checked(kind, flags, config, environment=True)
    except InputError as error:
        raise click.ClickException(str(error)) from None


def checked(kind: type[S], flags: dict[str, Any], config: Path | None, environment: bool) -> S:
    """Flags win over `VITALMEND_*` variables, if those are read, and both over the TOML file."""
    layered: type[S] = _layered(kind, config, environment)
    try:
        return layered(**flags)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, problem['loc'])) or 'settings'}: "
            + problem["msg"].removeprefix("Value error, ")
            for problem in error.errors()
        )
        raise InputError("bad setting: " + "; ".join(problems)) from None
    except (SettingsError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"bad setting: {error}") from None


@functools.lru_cache(maxsize=32)
def _layered(kind: type[Settings], config: Path | None, environment: bool) -> Any:
    def sources(
        cls: type[BaseSettings], /, settings_cls: type[BaseSettings], **known: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        from_file = TomlConfigSettingsSource(settings_cls, config)
        _check_names(from_file.toml_data.keys() - kind.model_fields.keys())
        return known["init_settings"], *[known["env_settings"]] * environment, from_file

    return type(
        kind.__name__,
        (kind,),
        {"settings_customise_sources": classmethod(sources), "__module__": kind.__module__},
    )


def every_setting() -> dict[str, FieldInfo]:
    """The settings of all commands, which may share one file."""
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}")
    return {name: field for kind in _IN_USE for name, field in kind.model_fields.items()}


def _check_names(names: set[str]) -> None:
    """A misspelt threshold or limit must not be passed over in silence."""
    known = every_setting() if names else {}
    for name in sorted(names - known.keys()):
        hints = [f": is it {close}?" for close in difflib.get_close_matches(name, known, 1)]
        raise SettingsError(f"the file has {name}, which is no setting{''.join(hints)}")


def with_settings(kind: type[Settings]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command one flag per field of `kind`, and pass it the result as `settings`."""
    _IN_USE.append(kind)
    # A secret on a command line would show in the process list.
    fields = {
        name: field
        for name, field in kind.model_fields.items()
        if field.annotation not in (SecretStr, SecretStr | None)
    }

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(function)
        def run(config: Path | None, **arguments: Any) -> None:
            flags = {name: arguments.pop(name) for name in fields}
            given = {
                name: ",".join(value) if isinstance(value, tuple) else value
                for name, value in flags.items()
                if value not in (None, ())
            }
            function(settings=load(kind, given, config), **arguments)

        for name, field in reversed(fields.items()):
            flag = name.replace("_", "-")
            default = "" if field.default in (None, {}) else f"  [default: {field.default}]"
            click.option(
                f"--{flag}/--no-{flag}" if field.annotation is bool else f"--{flag}",
                name,
                default=None,
                multiple=field.annotation in (list[str], list[str] | None),
                help=f"{field.description}{default}",
            )(run)
        return click.option(
            "--config",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            envvar=CONFIG_VARIABLE,
            help="A TOML file of settings.",
        )(run)

    return decorate
