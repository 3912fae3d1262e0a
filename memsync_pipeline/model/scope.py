"""Whose memories a snapshot covers."""

from typing import Literal, NamedTuple

from memsync_pipeline.errors import InvalidInput, NotFound

DEFAULT_ID = "default"
MAX_ID_LENGTH = 200


class Scope(NamedTuple):
    """One user of a tenant or, with no `user_id`, the whole tenant."""

    tenant_id: str
    user_id: str | None = None

    @classmethod
    def from_key(cls, tenant_id: str, user_key: str) -> "Scope":
        return cls(tenant_id, user_key or None)

    @property
    def kind(self) -> Literal["user", "tenant"]:
        return "tenant" if self.user_id is None else "user"

    @property
    def tenant(self) -> "Scope":
        return Scope(self.tenant_id)

    @property
    def key(self) -> dict[str, str]:
        """SQL parameters. The store writes a tenant's `user_id` as '', which no real id can be."""
        return {"tenant_id": self.tenant_id, "user_id": self.user_id or ""}

    def __str__(self) -> str:
        tenant = f"tenant {self.tenant_id!r}"
        return tenant if self.user_id is None else f"user {self.user_id!r} of {tenant}"


def no_such(scope: Scope | str) -> NotFound:
    return NotFound(f"There is no {scope}. `memsync show` lists the scopes.")


def check_id(name: str, value: str) -> str:
    """Return `value` if it can serve as a tenant, user or source id."""
    if not 1 <= len(value) <= MAX_ID_LENGTH:
        raise InvalidInput(f"{name} has {len(value)} characters. Use 1 to {MAX_ID_LENGTH}.")
    return check_storable(name, value)


def check_storable(name: str, value: str) -> str:
    """Return `value` unless it holds a character that the databases refuse."""
    if "\x00" in value:
        raise InvalidInput(f"{name} holds a NUL character. Remove it.")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise InvalidInput(f"{name} is not valid Unicode at character {error.start + 1}. Save it as UTF-8.") from None
    return value


def checked_scope(tenant_id: str, user_id: str | None = None) -> Scope:
    return Scope(check_id("tenant_id", tenant_id), None if user_id is None else check_id("user_id", user_id))
