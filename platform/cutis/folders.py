"""Where Cutis keeps things on this machine. Root's lie outside its home, which PostgreSQL's account cannot enter."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    return _chosen("CUTIS_HOME", "/var/lib/cutis", platformdirs.user_data_path("cutis"))


def cache() -> Path:
    return _chosen("CUTIS_CACHE", "/var/cache/cutis", platformdirs.user_cache_path("cutis"))


def _chosen(variable: str, for_root: str, for_others: Path) -> Path:
    return Path(os.environ.get(variable) or (for_root if os.geteuid() == 0 else for_others)).expanduser().resolve()
