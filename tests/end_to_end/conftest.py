"""`cutis up` as a user starts it: its own servers, gunicorn and both Celery workers."""

import pytest

from benchmarks import running
from tests.helpers import cutis


class Platform(running.Platform):
    def __init__(self, home, **settings):
        super().__init__(home, **{"CUTIS_LEASE_SECONDS": 6} | settings)

    def run(self, *arguments, **options):
        return cutis(*arguments, **self.variables | options)


@pytest.fixture(scope="session")
def platform(tmp_path_factory):
    with Platform(tmp_path_factory.mktemp("home")) as started:
        yield started
