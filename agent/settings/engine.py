"""The settings of the engine and its models."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator
from pydantic_settings import NoDecode

from vitalmend.agent.settings.locale import LocaleSettings
from vitalmend.models.runtime import Device
from vitalmend.stream.clinical.low_soon import DEFAULT_CHANCE
from vitalmend.stream.clinical.rules import Profile, check_thresholds
from vitalmend.stream.config import EngineConfig
from vitalmend.stream.gaps.spacing import LONGEST_FILL_MINUTES

if TYPE_CHECKING:
    from vitalmend.models.queries import Embedder, Filler, Forecaster
    from vitalmend.stream.live.engine import Engine

_MINUTES = {"s": 1 / 60, "m": 1, "h": 60, "d": 1440}
_AMOUNT = r"(\d+(?:\.\d+)?) *(s(?:ec(?:onds?)?)?|m(?:in(?:utes?|s)?)?|h(?:ours?|rs?)?|d(?:ays?)?) *"


def _minutes(duration: Any) -> Any:
    if not isinstance(duration, str) or re.fullmatch(r"\d+(\.\d+)?", duration.strip()):
        return duration
    if not re.fullmatch(f"(?:{_AMOUNT})+", text := duration.strip().lower()):
        raise ValueError("write a duration such as 90s, 45m or 1h30m; a bare number is minutes")
    return sum(float(amount) * _MINUTES[unit[0]] for amount, unit in re.findall(_AMOUNT, text))


Minutes = Annotated[float, BeforeValidator(_minutes), Field(ge=0, le=7 * 1440)]


class ModelSettings(LocaleSettings):
    device: Device = Field("auto", description="auto, cpu or cuda: where the models run.")
    model_dir: Path | None = Field(
        None, description="A folder of trained models, used in place of the shipped ones."
    )

    @field_validator("model_dir")
    @classmethod
    def _holds_models(cls, folder: Path | None) -> Path | None:
        if folder is not None and not any(folder.glob("*.onnx")):
            raise ValueError(f"{folder} is not a folder that holds an .onnx file")
        return folder

    def build_filler(self) -> "Filler":
        from vitalmend.models.cair.runner import CairFiller

        return CairFiller(self.device, self.model_dir)

    def build_embedder(self) -> "Embedder":
        from vitalmend.models.ter.runner import TerEmbedder

        return TerEmbedder(self.device, self.model_dir)

    def build_forecaster(self) -> "Forecaster":
        from vitalmend.models.forecast.runner import GlucoseForecaster

        return GlucoseForecaster(self.device, self.model_dir)


class FillSettings(ModelSettings):
    max_gap: Minutes = Field(
        60, description="The longest gap to fill, such as 45m or 2h; a bare number is minutes."
    )

    @field_validator("max_gap")
    @classmethod
    def _can_be_filled(cls, minutes: float) -> float:
        if minutes > LONGEST_FILL_MINUTES:
            raise ValueError("gaps of up to 12h can be filled; a bare number is minutes")
        return minutes


class ClinicalSettings(FillSettings):
    profile: Profile = Field(
        "default", description="default, older or pregnancy: the glucose range and targets."
    )
    thresholds: Annotated[dict[str, float], NoDecode] = Field(
        {}, description="Thresholds by alert kind, such as hypo_l1=80,hypotension=60."
    )

    @field_validator("thresholds", mode="before")
    @classmethod
    def _split_pairs(cls, pairs: Any) -> Any:
        if not isinstance(pairs, str):
            return pairs
        parts = (re.split(r"[=:]", pair, maxsplit=1) for pair in pairs.strip("{} ").split(","))
        return {kind.strip(' "'): "".join(value) for kind, *value in parts if kind.strip()}

    @field_validator("thresholds")
    @classmethod
    def _known_and_possible(
        cls, thresholds: dict[str, float], given: ValidationInfo
    ) -> dict[str, float]:
        check_thresholds(thresholds, given.data.get("profile", "default"))
        return thresholds


class EngineSettings(ClinicalSettings):
    low_soon_chance: float = Field(
        DEFAULT_CHANCE,
        gt=0,
        le=1,
        description="The chance of a low within 30 minutes that raises low_soon. Lower catches "
        "more, higher is quieter, and 1 turns it off.",
    )
    delay: Minutes = Field(
        0, description="How late the feed may run, such as 1h, with no feed_late or no_data."
    )
    no_data_after: Minutes | None = Field(
        None, description="The silence that raises no_data. By default three readings and 5m."
    )
    max_skew: Minutes = Field(
        5, description="How far ahead of the clock a live reading may be, in minutes."
    )
    max_streams: int = Field(250_000, ge=1, description="The most streams that a worker holds.")

    def engine_config(self) -> EngineConfig:
        return EngineConfig(
            max_gap_minutes=self.max_gap,
            unit=self.unit,
            zone=self.zone,
            profile=self.profile,
            thresholds=self.thresholds,
            low_soon_chance=self.low_soon_chance,
            delay_ms=round(self.delay * 60_000),
            no_data_ms=round(self.no_data_after * 60_000) if self.no_data_after else None,
            max_skew_ms=round(self.max_skew * 60_000),
            max_streams=self.max_streams,
        )

    def build_engine(self) -> "Engine":
        from vitalmend.stream.live.engine import Engine

        models = self.build_filler(), self.build_embedder(), self.build_forecaster()
        return Engine(self.engine_config(), *models)
