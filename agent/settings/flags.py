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

CONFIG_VARIABLE = "VITALMEND_CONFIG"


class Settings(BaseSettings):
    """Base of every group of settings. A command's class inherits the groups that it needs."""

    model_config = SettingsConfigDict(
        env_prefix="VITALMEND_", env_ignore_empty=True, extra="ignore", hide_input_in_errors=True
    )


S = TypeVar("S", bound=Settings)

_IN_USE: list[type[Settings]] = []


def load(kind: type[S], flags: dict[str, Any], config: Path | None = None) -> S:
    """Flags win over `VITALMEND_*` variables, and those over the TOML file."""

    def sources(
        cls: type[BaseSettings], /, settings_cls: type[BaseSettings], **known: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        from_file = TomlConfigSettingsSource(settings_cls, config)
        _check_names(from_file.toml_data.keys() - kind.model_fields.keys())
        return known["init_settings"], known["env_settings"], from_file

    layered: type[S] = type(
        kind.__name__,
        (kind,),
        {"settings_customise_sources": classmethod(sources), "__module__": kind.__module__},
    )
    try:
        return layered(**flags)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, problem['loc'])) or 'settings'}: "
            + problem["msg"].removeprefix("Value error, ")
            for problem in error.errors()
        )
        raise click.ClickException("bad setting: " + "; ".join(problems)) from None
    except (SettingsError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise click.ClickException(f"bad setting: {error}") from None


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
            given = {name: value for name in fields if (value := arguments.pop(name)) is not None}
            function(settings=load(kind, given, config), **arguments)

        for name, field in reversed(fields.items()):
            flag = name.replace("_", "-")
            default = "" if field.default in (None, {}) else f"  [default: {field.default}]"
            click.option(
                f"--{flag}/--no-{flag}" if field.annotation is bool else f"--{flag}",
                name,
                default=None,
                help=f"{field.description}{default}",
            )(run)
        return click.option(
            "--config",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            envvar=CONFIG_VARIABLE,
            help="A TOML file of settings.",
        )(run)

    return decorate
