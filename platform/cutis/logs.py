"""Logs of the portal and the workers: one JSON object a line, with ids and no patient data."""

import logging
import traceback
from typing import Any

from pythonjsonlogger.json import JsonFormatter


class Formatter(JsonFormatter):
    def __init__(self) -> None:
        super().__init__("{levelname}{name}{message}", style="{", timestamp=True)

    def formatException(self, exc_info: Any) -> str:  # noqa: N802
        """Types and places alone: an exception's message may quote a file's name or a patient's code."""
        lines, error = [], exc_info[1]
        while error:
            places = (f"{one.filename}:{one.lineno} {one.name}" for one in traceback.extract_tb(error.__traceback__))
            lines += [type(error).__name__, *places]
            error = error.__cause__
        return "\n".join(lines)

    def process_log_record(self, log_data: dict[str, Any]) -> dict[str, Any]:
        # Celery adds the exception's text under `data`, and in its message.
        if log_data.pop("data", None):
            log_data["message"] = "A task failed"
        return log_data


def configure_logs(**_: object) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("cutis").setLevel(logging.INFO)
    # It logs each retried address.
    logging.getLogger("urllib3").setLevel(logging.ERROR)
