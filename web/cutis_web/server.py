"""gunicorn's configuration."""

import logging
import re

from cutis.logs import configure_logs

_QUERY = re.compile(r"\?\S*")


def on_starting(_arbiter: object) -> None:
    """Its own log would quote a failed request's address, whose query may hold a patient's code."""
    configure_logs()
    log = logging.getLogger("gunicorn.error")
    log.handlers, log.propagate = [], True
    log.addFilter(_without_query)


def _without_query(record: logging.LogRecord) -> bool:
    record.msg, record.args = _QUERY.sub("", record.getMessage()), None
    return True
