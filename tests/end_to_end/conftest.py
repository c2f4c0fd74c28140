"""`cutis up` as a user starts it: its own servers, gunicorn and both Celery workers."""

import re
import signal
import subprocess
import sys

import pytest

from cutis.local.servers import free_ports
from tests.helpers import clean_environment, cutis


class Platform:
    def __init__(self, home, **settings):
        self.settings = settings
        self.home, [self.port] = home, free_ports(1)
        self.url = f"http://127.0.0.1:{self.port}"
        self.password = re.search(r"Password: (\S+)", self.start())[1]
        self.token = cutis("admin", "token", CUTIS_HOME=home).strip()

    def start(self):
        command = [sys.executable, "-m", "cutis", "up", "--port", str(self.port)]
        environment = clean_environment(CUTIS_HOME=self.home, CUTIS_LEASE_SECONDS=6, **self.settings)
        self.process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        printed = ""
        while self.url not in printed:
            line = self.process.stdout.readline()
            assert line, f"cutis up ended after printing: {printed}"
            printed += line
        return printed

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        self.process.communicate(timeout=30)
        return self.process.returncode

    def run(self, *arguments, **options):
        return cutis(*arguments, **{"CUTIS_URL": self.url, "CUTIS_TOKEN": self.token} | options)


@pytest.fixture(scope="session")
def platform(tmp_path_factory):
    running = Platform(tmp_path_factory.mktemp("home"))
    yield running
    running.stop()
