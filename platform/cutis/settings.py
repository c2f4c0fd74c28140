"""Settings, from CUTIS_* environment variables. docs/operations.md lists them."""

import json
import os
from pathlib import Path

from pydantic import AnyHttpUrl, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from cutis.errors import CutisError
from cutis.folders import home

RUNNING_FILE = "running.env"
"""Where `cutis up` leaves its servers' addresses, for other commands on this machine."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CUTIS_", env_ignore_empty=True, extra="ignore")

    database_url: SecretStr
    redis_url: SecretStr
    s3_url: AnyHttpUrl
    s3_access_key: SecretStr
    s3_secret_key: SecretStr
    s3_bucket: str = "cutis"
    s3_region: str = "us-east-1"
    secret_key: SecretStr = Field(min_length=16)
    behind_proxy: bool = False
    cpu_workers_segment: bool = False
    lease_seconds: float = 30
    chunk_seconds: int = 300
    heartbeat_file: Path | None = None
    metrics_token: SecretStr | None = None
    oidc_issuer: AnyHttpUrl | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None

    def as_env_file(self) -> str:
        plain = {name: v.get_secret_value() if isinstance(v, SecretStr) else str(v) for name, v in self if v}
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
