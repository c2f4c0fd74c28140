"""Installs PostgreSQL, Valkey (a Redis server) and MinIO from conda-forge, once for each user of the machine."""

import asyncio
import fcntl
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

from cutis import folders
from cutis.errors import CutisError

# A data folder opens only with the major version of PostgreSQL that made it.
_PACKAGES = ("postgresql 18.*", "valkey-server 9.*", "minio-server 2025.*")
_DONE = "installed"


def server_programs() -> Path:
    return programs("PostgreSQL, Redis and MinIO", _PACKAGES)


def programs(what: str, packages: tuple[str, ...]) -> Path:
    """The folder of these packages' programs, installed now if need be."""
    cache = folders.cache()
    prefix = cache / f"servers-{hashlib.sha256(repr(packages).encode()).hexdigest()[:8]}"
    if not (prefix / _DONE).exists():
        if not cache.exists():
            cache.mkdir(parents=True)
            cache.chmod(0o755)
        with (cache / "install.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (prefix / _DONE).exists():
                print(f"Installing {what}. This happens once.", file=sys.stderr)
                # In a child, judged by its marker: the installer has crashed at exit with its work done.
                subprocess.run([sys.executable, "-m", __name__, prefix, *packages], check=False, umask=0o022)
    if not (prefix / _DONE).exists():
        raise CutisError(f"{what} could not be installed. Check the network, or use outside servers.")
    return prefix / "bin"


async def _install(prefix: Path, packages: list[str]) -> None:
    import rattler

    shutil.rmtree(prefix, ignore_errors=True)
    gateway = rattler.Gateway(cache_dir=prefix.parent / "index")
    records = await rattler.solve(
        ["conda-forge"], packages, gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, cache_dir=prefix.parent / "packages", show_progress=False)
    (prefix / _DONE).touch()


if __name__ == "__main__":
    asyncio.run(_install(Path(sys.argv[1]), sys.argv[2:]))
