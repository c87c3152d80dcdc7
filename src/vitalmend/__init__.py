"""Fills the gaps in glucose and ICU vitals, and raises alerts on them.

    import vitalmend
    filled = vitalmend.fill(frame, max_gap="3h")

Each name loads its module on first use, so importing the package costs nothing.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vitalmend.agent.library.embedding import embed as embed
    from vitalmend.agent.library.filling import fill as fill
    from vitalmend.agent.library.filling import read as read
    from vitalmend.agent.library.forecasting import forecast as forecast
    from vitalmend.agent.library.monitor import Monitor as Monitor
    from vitalmend.agent.library.options import InputWarning as InputWarning
    from vitalmend.agent.library.replaying import replay as replay
    from vitalmend.agent.library.reporting import report as report
    from vitalmend.stream.messages import Alert as Alert
    from vitalmend.stream.messages import Burden as Burden
    from vitalmend.stream.messages import Embedding as Embedding
    from vitalmend.stream.messages import Forecast as Forecast
    from vitalmend.stream.messages import Output as Output
    from vitalmend.stream.messages import Rejected as Rejected
    from vitalmend.stream.messages import TracePoint as TracePoint
    from vitalmend.stream.readings import InputError as InputError
    from vitalmend.stream.readings import Reading as Reading
else:
    _NAMES_IN = {
        "agent.library.embedding": "embed",
        "agent.library.filling": "fill read",
        "agent.library.forecasting": "forecast",
        "agent.library.monitor": "Monitor",
        "agent.library.options": "InputWarning",
        "agent.library.replaying": "replay",
        "agent.library.reporting": "report",
        "stream.messages": "Alert Burden Embedding Forecast Output Rejected TracePoint",
        "stream.readings": "InputError Reading",
    }
    _MODULE_OF = {name: module for module, names in _NAMES_IN.items() for name in names.split()}
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'vitalmend' has no attribute {name!r}")
        return getattr(importlib.import_module(f"vitalmend.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
