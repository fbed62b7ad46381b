"""Settings, from flags or TRITONSCOPE_* variables. docs/settings.md describes each."""

import ipaddress
from pathlib import Path
from typing import Annotated, Literal

import platformdirs
from pydantic import BeforeValidator, ByteSize, Field, TypeAdapter, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

GIB = 1 << 30
# A count of bytes, which may be written as "20GB" or "512MiB".
Size = Annotated[int, BeforeValidator(TypeAdapter(ByteSize).validate_python)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TRITONSCOPE_", env_ignore_empty=True, frozen=True)

    data: Path = Field(default_factory=lambda: platformdirs.user_data_path("tritonscope"))
    toolchains: Path = Field(default_factory=lambda: platformdirs.user_data_path("tritonscope-toolchains"))
    host: str = "127.0.0.1"
    port: int = Field(8642, ge=0, le=65535)
    root_path: str = ""
    allowed_hosts: str = ""
    frame_ancestors: str = Field("", pattern=r"^[\w .:/*'-]*$")
    token: str | None = None
    database_url: str | None = None
    broker_url: str | None = None
    log_format: Literal["text", "json"] = "text"

    max_upload_bytes: Size = Field(8 * GIB, gt=0)
    max_unpacked_bytes: Size = Field(16 * GIB, gt=0)
    max_file_bytes: Size = Field(GIB // 2, gt=0)
    max_files: int = Field(250_000, gt=0)
    max_archive_depth: int = Field(3, gt=0)

    retention_days: float | None = Field(None, gt=0)
    retention_bytes: Size | None = Field(None, gt=0)

    compile_jobs: int = Field(2, gt=0)
    max_queued_jobs: int = Field(64, gt=0)
    compile_seconds: float = Field(300, gt=0)
    compile_memory_bytes: Size = Field(8 * GIB, gt=0)
    compile_output_bytes: Size = Field(GIB // 2, gt=0)
    run_seconds: float = Field(60, gt=0)
    cpu_seconds: float = Field(60, gt=0)
    cpu_memory_bytes: Size = Field(8 * GIB, gt=0)
    sandbox: Literal["auto", "off"] = "auto"
    allow_unsandboxed_python: bool = False

    @field_validator("root_path")
    @classmethod
    def _one_leading_slash(cls, prefix: str) -> str:
        return "/" + prefix.strip("/") if prefix.strip("/") else ""

    @property
    def binds_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def reachable_by_others(self) -> bool:
        """Naming more hosts means that a proxy brings other people to a loopback port."""
        return not self.binds_loopback or bool(self.allowed_hosts)
