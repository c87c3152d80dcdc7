"""Where the store is."""

from pathlib import Path

import click
from pydantic import Field, field_validator

from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.settings.flags import Settings


class StoreSettings(Settings):
    store: Path | None = Field(None, description="The folder in which `serve` keeps everything.")

    @field_validator("store")
    @classmethod
    def _from_home(cls, folder: Path | None) -> Path | None:
        return folder and folder.expanduser()  # no shell does it for a settings file


class StoreOrKafkaSettings(KafkaSettings, StoreSettings):
    """For the commands that work on either. With neither set, it is the default broker."""

    def chosen_store(self) -> Path | None:
        """None means Kafka. Where both are set, the one that is a flag wins."""
        if self.store is None or "broker" not in self.model_fields_set:
            return self.store
        flags = click.get_current_context().params
        if (flags["store"] is None) == (flags["broker"] is None):
            raise click.UsageError("both a store and a broker are set: give --store or --broker")
        return None if flags["store"] is None else self.store
