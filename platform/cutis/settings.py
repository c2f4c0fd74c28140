"""Settings, from CUTIS_* environment variables. docs/operations.md lists them."""

import json
import os
from pathlib import Path

import platformdirs
from pydantic import AnyHttpUrl, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from cutis.errors import CutisError

RUNNING_FILE = "running.env"
"""Where `cutis up` leaves its servers' addresses, for other commands on this machine."""


def home() -> Path:
    if chosen := os.environ.get("CUTIS_HOME"):
        return Path(chosen).expanduser().resolve()
    return Path("/var/lib/cutis") if os.geteuid() == 0 else platformdirs.user_data_path("cutis")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CUTIS_", env_ignore_empty=True, extra="ignore")

    database_url: SecretStr
    redis_url: SecretStr
    s3_url: AnyHttpUrl
    s3_access_key: SecretStr
    s3_secret_key: SecretStr
    s3_bucket: str = "cutis"
    s3_region: str = "us-east-1"
    secret_key: SecretStr
    behind_proxy: bool = False
    lease_seconds: float = 30

    def as_env_file(self) -> str:
        plain = {name: v.get_secret_value() if isinstance(v, SecretStr) else str(v) for name, v in self}
        return "".join(f"CUTIS_{name.upper()}={json.dumps(value)}\n" for name, value in plain.items())

    @classmethod
    def load(cls) -> "Settings":
        running = home() / RUNNING_FILE
        try:
            return cls(_env_file=running if os.access(running, os.R_OK) else None)
        except ValidationError as error:
            # Pydantic's own message would print the secrets.
            names = ", ".join(f"CUTIS_{str(problem['loc'][0]).upper()}" for problem in error.errors())
            hint = f"Start `cutis up` for {home()}, as this user, or set them."
            raise CutisError(f"These settings are missing or not valid: {names}. {hint}") from None
