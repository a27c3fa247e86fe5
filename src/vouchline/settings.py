"""Settings: from arguments or flags, then `VOUCHLINE_*` variables, then one TOML file."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from vouchline.inputs.documents import read_toml, validated

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Settings(BaseSettings):
    """docs/settings.md describes each. URLs stay out of `repr`, as they may hold passwords."""

    model_config = SettingsConfigDict(env_prefix="VOUCHLINE_", env_ignore_empty=True, frozen=True)

    store: str = Field("~/.local/share/vouchline", repr=False)
    key_file: Path | None = None
    broker: str | None = Field(None, repr=False)
    cache: str | None = Field(None, repr=False)

    system: str = "default"
    embedding_model: str | None = None
    false_accept_rate: Annotated[float, Field(ge=1e-6, le=0.2)] = 0.01
    auto_adapt: bool = False

    verify_timeout_seconds: Positive = 10
    enroll_timeout_seconds: Positive = 120
    memory_cache_mb: Positive = 32

    require_consent: bool = False
    retention_days: Positive = 3 * 365
    lockout_attempts: Annotated[int, Field(ge=1)] = 5
    lockout_hours: Positive = 24
    switch_sees_scores: bool = False
    requests_per_second: Positive = 1000

    prompts: Path | None = None
    public_url: str | None = None
    twilio_auth_token: SecretStr | None = None

    server: str | None = None
    token: SecretStr | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_ca: Path | None = None
    allow_plaintext: bool = False

    @property
    def store_folder(self) -> Path | None:
        """`None` if the store is PostgreSQL."""
        return None if "://" in self.store else Path(self.store).expanduser()

    @property
    def local_token_file(self) -> Path | None:
        """Where an embedded server leaves an admin token for its own machine's CLI and page."""
        return self.store_folder and self.store_folder / "local-token"


def load_settings(config: Path | str | None = None, **given: Any) -> Settings:
    """Merge the three sources. The file is `config`, or else `VOUCHLINE_CONFIG`."""
    config = config or os.environ.get("VOUCHLINE_CONFIG")
    values = read_toml(Path(config)) if config else {}
    values |= EnvSettingsSource(Settings)()
    values |= {name: value for name, value in given.items() if value is not None}
    return validated(Settings, values, "settings")
