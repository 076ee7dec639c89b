"""What a process needs to reach the sources. It never travels with a job."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Access:
    cache: Path
    cache_days: float = 7
    contact: str = ""
    timeout: float = 10
    intervals: Mapping[str, float] = field(default_factory=dict)
    allowed_link_hosts: tuple[str, ...] = ()
    keys: Mapping[str, str] = field(default_factory=dict, repr=False)
