"""The settings of the sandbox, apart from its code so that `--help` imports nothing heavy."""

from dataclasses import dataclass
from typing import Annotated

from howsure.core.settings import Setting, Settings


@dataclass(frozen=True, kw_only=True)
class SandboxOptions(Settings):
    time_limit: Annotated[
        float, Setting("Processor time for a sample.", "SECONDS", True, (0.1, 3600))
    ] = 3.0
    """As OpenAI's scorer allows."""
    memory_limit: Annotated[
        int, Setting("Memory for a sample's process.", "MB", True, (64, 1 << 20))
    ] = 1024
    unsafe_no_sandbox: Annotated[
        bool,
        Setting(
            "Let samples reach your files and network. Only for a throw-away container.", flag=True
        ),
    ] = False
