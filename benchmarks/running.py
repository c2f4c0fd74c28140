"""`cutis up` as a user starts it, for the benchmarks and the end-to-end tests."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg

from cutis.client.api import Client
from cutis.local.servers import free_ports
from cutis.settings import RUNNING_FILE, Settings

CUTIS = (sys.executable, "-m", "cutis")
_COMMANDS = {
    "web": "cutis_web",
    "cpu": "cutis_workers cpu",
    "gpu": "cutis_workers gpu",
    "postgres": "bin/postgres",
    "redis": "valkey-server",
    "minio": "bin/minio",
}


def clean_environment(**variables: object) -> dict[str, str]:
    """So that nothing reaches the developer's own platform."""
    inherited = {name: value for name, value in os.environ.items() if name == "CUTIS_CACHE" or "CUTIS_" not in name}
    return inherited | {name: str(value) for name, value in variables.items()}


class Platform:
    def __init__(self, home: Path, **variables: object) -> None:
        self.home, [self.port] = home, free_ports(1)
        self.url = f"http://127.0.0.1:{self.port}"
        self._environment = clean_environment(CUTIS_HOME=home, **variables)
        first = re.search(r"Password: (\S+)", self.start())
        self.password = first and first[1]
        self.token = subprocess.check_output([*CUTIS, "admin", "token"], env=self._environment, text=True).strip()
        self.variables = {"CUTIS_HOME": str(home), "CUTIS_URL": self.url, "CUTIS_TOKEN": self.token}
        self.client = Client(self.url, self.token)

    def __enter__(self) -> "Platform":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def settings(self) -> Settings:
        return Settings(_env_file=self.home / RUNNING_FILE)

    def start(self) -> str:
        command = [*CUTIS, "up", "--port", str(self.port)]
        self.process = subprocess.Popen(command, env=self._environment, stdout=subprocess.PIPE, text=True)
        printed = ""
        while self.url not in printed:
            if not (line := self.process.stdout.readline()):
                raise RuntimeError(f"cutis up ended after printing: {printed}")
            printed += line
        return printed

    def stop(self, how: signal.Signals = signal.SIGINT) -> int:
        self.process.send_signal(how)
        self.process.communicate(timeout=30)
        return self.process.returncode

    def as_owner(self) -> psycopg.Connection:
        return psycopg.connect(self.settings.database_url.get_secret_value(), autocommit=True)

    def part(self, name: str) -> list[psutil.Process]:
        """One of the processes that it started, and then that one's own."""
        for child in psutil.Process(self.process.pid).children():
            if child.status() != psutil.STATUS_ZOMBIE and _COMMANDS[name] in " ".join(child.cmdline()):
                return [child, *child.children(recursive=True)]
        return []


class PeakMemory(threading.Thread):
    """The most megabytes that any one process of each group has held. A group that never ran is left out."""

    def __init__(self, groups: dict[str, Callable[[], list[psutil.Process]]]) -> None:
        super().__init__(daemon=True)
        self._groups, self._done = groups, False
        self.megabytes = dict.fromkeys(groups, 0)
        self.start()

    def run(self) -> None:
        while not self._done:
            for name, members in self._groups.items():
                with suppress(psutil.Error):
                    held = (process.memory_info().rss // 2**20 for process in members())
                    self.megabytes[name] = max([self.megabytes[name], *held])
            time.sleep(0.5)

    def finish(self) -> dict[str, int]:
        self._done = True
        return {name: held for name, held in self.megabytes.items() if held}
