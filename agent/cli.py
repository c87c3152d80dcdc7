"""The `vitalmend` command. Each subcommand is imported only when it is used."""

import atexit
import gc
import importlib
import pkgutil
from typing import Any

import click

from vitalmend.agent import commands


class _Commands(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Searching the imported modules for garbage, as they load and again at the exit, takes a
        # fifth of a short command's time.
        gc.set_threshold(50_000, 20, 20)
        atexit.register(gc.freeze)
        return super().__call__(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        command.name = cmd_name
        return command

    def invoke(self, ctx: click.Context) -> object:
        from vitalmend.models.runtime import ModelError
        from vitalmend.stream.readings import InputError

        try:
            return super().invoke(ctx)
        except (InputError, ModelError) as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            raise  # click ends quietly when a pager or `head` stops reading
        except OSError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="vitalmend")
def main() -> None:
    """Fill the gaps in glucose and ICU vitals; publish traces, alerts and embeddings."""
