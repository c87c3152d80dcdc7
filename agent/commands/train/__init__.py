"""`vitalmend train`."""

import click

from vitalmend.agent.commands.train.cair import train_cair
from vitalmend.agent.commands.train.ter import train_ter

_EXTRA = {"matplotlib", "onnx", "scipy", "sklearn", "statsmodels", "torch", "tqdm"}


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


command = NeedsTrainExtra("train", [train_cair, train_ter], help="Train a model on recordings.")
