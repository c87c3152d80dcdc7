"""The zone and the glucose unit that apply where the input states none."""

from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from vitalmend.agent.settings.flags import Settings
from vitalmend.stream.signals import MG_DL, MMOL_L
from vitalmend.stream.subjects import zone_named

_UNITS = {"mgdl": MG_DL, "mg": MG_DL, "mmoll": MMOL_L, "mmol": MMOL_L}


class LocaleSettings(Settings):
    tz: str | None = Field(
        None, description="The local time zone, such as Europe/Berlin. Times with no offset use it."
    )
    unit: str | None = Field(
        None, description="mg/dL or mmol/L: the unit of glucose values that state none."
    )

    @field_validator("tz")
    @classmethod
    def _check_zone(cls, name: str | None) -> str | None:
        if name is not None:
            zone_named(name)
        return name

    @field_validator("unit")
    @classmethod
    def _spell_unit(cls, unit: str | None) -> str | None:
        if unit is None:
            return None
        letters = "".join(filter(str.isalpha, unit.lower()))
        if letters not in _UNITS:
            raise ValueError(f"the glucose unit is {MG_DL} or {MMOL_L}")
        return _UNITS[letters]

    @property
    def zone(self) -> ZoneInfo | None:
        return None if self.tz is None else zone_named(self.tz)
