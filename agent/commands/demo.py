from pathlib import Path

import click

from vitalmend.agent.arguments import EXISTING_PATH
from vitalmend.agent.demo.settings import DemoSettings
from vitalmend.agent.logs import start_logging
from vitalmend.agent.settings.flags import with_settings


@click.command()
@click.argument("files", nargs=-1, type=EXISTING_PATH)
@click.option("--once", is_flag=True, help="Play a bounded stream, print the counts and exit.")
@click.option(
    "--speed",
    type=click.FloatRange(min=0, min_open=True),
    help="Times real time. The ward runs at 180, and files as fast as the agent takes them.",
)
@with_settings(DemoSettings)
def command(
    settings: DemoSettings, files: tuple[Path, ...], once: bool, speed: float | None
) -> None:
    """Run a broker, the agent, a feed and a subscriber together.

    The feed is FILES, or else a simulated ward.
    """
    from vitalmend.agent.demo.run import run_demo
    from vitalmend.stream.inputs.files import SENDERS_FAULTS

    start_logging(settings.log_level, settings.log_format)
    run_demo(settings, settings.read(files, SENDERS_FAULTS) if files else None, speed, once)
