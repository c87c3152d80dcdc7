"""What the `train` and `evaluate` commands share."""

from collections.abc import Callable, Sequence

import click

from vitalmend.models.cair.layout import TRAITS

_EXTRA = {"matplotlib", "onnx", "scipy", "sklearn", "statsmodels", "torch", "tqdm"}
_Command = Callable[..., None]


class NeedsTrainExtra(click.Group):
    """Its commands import what a plain installation lacks."""

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError as error:
            if (package := (error.name or "").partition(".")[0]) not in _EXTRA:
                raise
            raise click.ClickException(
                f"`{self.name}` needs {package}: install the train extra, as in "
                "pip install '.[train]'"
            ) from error


def several(flag: str, choices: Sequence[str], default: str) -> Callable[[_Command], _Command]:
    return click.option(
        flag,
        f"{flag.removeprefix('--')}s",
        type=click.Choice(choices),
        multiple=True,
        callback=lambda _context, _option, chosen: tuple(dict.fromkeys(chosen)),
        help=f"Repeat it for several.  [default: {default}]",
    )


signals_option = several("--signal", list(TRAITS), "each that DATA has")
preset_option = click.option(
    "--preset",
    type=click.Choice(["edge", "paper"]),
    help="`paper` has the published sizes.  [default: edge]",
)
from_option = click.option(
    "--from",
    "origin",
    metavar="shipped|DIR",
    help="Adapt this model to DATA, and keep the result only if it is better on held-out people.",
)
