"""The CPU time and peak memory of one `vitalmend` command, in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

# A child's peak memory starts at its parent's, so a small process starts the command.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:,.0f} MB"


def command_cost(*arguments: object, scratch: Path, checkout: Path | None = None) -> Cost:
    """`checkout` is one of version 0.1, which had its command in `agent.cli`.

    Compiled modules are kept in `scratch`, so that all but the first run start as an installed
    package does.
    """
    script = f"from {'' if checkout else 'vitalmend.'}agent.cli import main; main()"
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-c", script, *map(str, arguments)]
    compiled = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch / "compiled")}
    output = subprocess.check_output(command, cwd=checkout, env=os.environ | compiled)
    seconds, kilobytes = map(float, output.split())
    return Cost(seconds, kilobytes * 1024 / 1e6)
