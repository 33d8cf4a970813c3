"""The tables of `lender-ops.toml` that run the service. Settings are sealed, so secrets stay in the environment."""

import os
import re
from datetime import time
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from lender_ops.documents import Document
from lender_ops.errors import Refused


def _like(pattern: str, wanted: str) -> AfterValidator:
    def checked(given: str) -> str:
        if not re.fullmatch(pattern, given.strip()):
            raise ValueError(f"write {wanted}.")
        return given.strip()

    return AfterValidator(checked)


Role = Literal["origination", "analyst", "approver", "auditor", "fair_lending", "admin", "monitoring"]
Topic = Literal[
    "default", "plan", "job", "import", "coverage", "drift", "expansion", "fairness", "finding", "freshness",
    "joint_drift", "lottery", "observe_only", "performance", "policy", "rates", "reasons", "servicing",
    "shadow", "volume",
]  # fmt: skip
Address = Annotated[str, _like(r"[A-Za-z0-9._%+'=-]+@[A-Za-z0-9.-]+", "a bare address, such as risk@lender.example")]
Variable = Annotated[str, _like(r"[A-Za-z_][A-Za-z0-9_]*", "the name of an environment variable, and not its value")]
Words = Annotated[str, Field(min_length=1, max_length=100)]
LOOPBACK = ("localhost", "127.0.0.1", "::1")


def secret_in(variable: str) -> str:
    if not (found := os.environ.get(variable, "").strip()):
        raise Refused(f"The environment variable {variable} is not set.")
    return found


class Schedule(Document):
    night_at: time = time(2)
    shadow_every_days: int = Field(default=30, ge=0, le=3_660, strict=True)
    pack_after_days: int = Field(default=0, ge=0, le=60, strict=True)
    look_seconds: float = Field(default=10, ge=0.05, le=600)
    retry_seconds: float = Field(default=30, gt=0, le=3_600)
    lease_seconds: float = Field(default=60, ge=1, le=3_600)

    @field_validator("night_at", mode="before")
    @classmethod
    def _on_the_clock(cls, given: object) -> str:
        if not re.fullmatch(r"([01]?\d|2[0-3])(:[0-5]\d){1,2}", typed := str(given).strip()):
            raise ValueError('write a time from "00:00" to "23:59", in the workspace\'s own time zone.')
        return f"0{typed}" if typed[1] == ":" else typed


class Source(Document):
    folder: str | None = None
    pattern: Annotated[str, _like(r"[^/\\]+", "names within the folder, such as *.csv, *.xlsx")] = "*"
    as_of_in_name: str | None = None
    settle_seconds: float = Field(default=60, ge=0)
    query: str | None = None
    url_from: Variable = "LENDER_OPS_SOURCE_URL"
    map: str | None = None
    every_minutes: int | None = Field(default=None, ge=1, le=1_440, strict=True)

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if bool(self.folder) == bool(self.query):
            raise ValueError("give either folder or query.")
        return self


class Email(Document):
    host: Words
    port: int = Field(default=587, ge=1, le=65_535)
    sender: Address
    to: tuple[Address, ...] = Field(default=(), max_length=50)
    owners: dict[Words, Address] = Field(default_factory=dict, max_length=50)
    security: Literal["starttls", "tls", "none"] = "starttls"
    user: Words | None = None
    password_from: Variable = "LENDER_OPS_SMTP_PASSWORD"

    @field_validator("to", mode="before")
    @classmethod
    def _one_or_many(cls, given: object) -> object:
        return given.replace(",", " ").replace(";", " ").split() if isinstance(given, str) else given

    @model_validator(mode="after")
    def _can_send(self) -> Self:
        if not self.to and not self.owners:
            raise ValueError("give to, or owners.")
        if self.user and self.security == "none" and self.host not in LOOPBACK:
            raise ValueError('with security = "none", the password would cross the network unencrypted.')
        return self


class Webhook(Document):
    url_from: Variable = "LENDER_OPS_WEBHOOK_URL"


class Alerting(Document):
    owners: dict[Topic, Words] = Field(default_factory=dict, max_length=50)
    email: Email | None = None
    webhook: Webhook | None = None


class Proxy(Document):
    user_header: Words = "X-Forwarded-User"
    groups_header: Words = "X-Forwarded-Groups"
    secret_from: Variable = "LENDER_OPS_PROXY_SECRET"
    people: dict[Words, Role] = Field(default_factory=dict)
    groups: dict[Words, Role] = Field(default_factory=dict)


class Console(Document):
    url: Annotated[str, _like(r"https?://[^\s/<>|@]+/?", "a host, such as https://lending.lender.example")] | None = (
        None
    )
    idle_minutes: float = Field(default=30, gt=0, le=1_440)
    session_hours: float = Field(default=12, gt=0, le=720)
    proxy: Proxy | None = None
