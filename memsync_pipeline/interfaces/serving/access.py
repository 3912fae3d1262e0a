"""Who is calling, and whose records they may reach. The tenant comes from the key or the command line alone."""

import ipaddress
from typing import Literal, NamedTuple

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.interfaces.serving.errors import Forbidden, MissingUser, Unauthenticated
from memsync_pipeline.model.scope import DEFAULT_ID, Scope, check_id
from memsync_pipeline.store import Store
from memsync_pipeline.store.keys import check_key

CREATE_A_KEY = "`memsync keys create --tenant TENANT` makes one."


class Caller(NamedTuple):
    owner: Scope
    """The tenant, or the one user, that the caller is confined to."""
    named_user: str | None = None
    has_key: bool = False

    def user(self, named: str | None = None, *, or_default: bool = False) -> Scope:
        """The user to act for. `named` comes from the body, and must agree with the key and the header."""
        if named is not None:
            check_id("end_user_id", named)
        users = {name for name in (self.owner.user_id, self.named_user, named) if name is not None}
        if len(users) > 1 and self.owner.user_id is not None:
            raise Forbidden("This key is bound to another user. Name no user, or use a key of the tenant.")
        if len(users) > 1:
            raise InvalidInput("X-End-User-ID and end_user_id name different users. Send one of them.")
        if not users and self.has_key and not or_default:
            raise MissingUser("This key belongs to a tenant. Name the user in the X-End-User-ID header.")
        return Scope(self.owner.tenant_id, users.pop() if users else DEFAULT_ID)

    def snapshot_scope(self, kind: Literal["user", "tenant"], named: str | None = None) -> Scope:
        if kind == "user":
            return self.user(named)
        return self.user(named).tenant if self.acts_for_user(named) else self.owner

    def acts_for_user(self, named: str | None = None) -> bool:
        """Such a caller sees of the tenant's snapshot only what `as_end_user_sees` leaves."""
        return any(name is not None for name in (self.owner.user_id, self.named_user, named))


def identify(store: Store, secret: str | None, named_user: str | None, keyless_tenant: str) -> Caller:
    """Where the result has no key, the door must still make sure that the caller is on this machine."""
    required, owner = check_key(store, secret)
    if required and not secret:
        raise Unauthenticated(f"Send a key, as X-API-Key or as a bearer token. {CREATE_A_KEY}")
    if required and owner is None:
        raise Unauthenticated(f"The key is unknown or revoked. {CREATE_A_KEY}")
    if named_user is not None:
        check_id("X-End-User-ID", named_user)
    return Caller(owner or Scope(keyless_tenant), named_user, has_key=owner is not None)


def secret_in(api_key: str | None, authorization: str | None) -> str | None:
    scheme, _, token = (authorization or "").partition(" ")
    return api_key or (token.strip() if scheme.lower() == "bearer" else None)


def is_loopback(host: str) -> bool:
    """Names are not resolved: a stranger's name that resolves to this machine is what DNS rebinding uses."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def only_on_loopback(reason: str) -> Forbidden:
    return Forbidden(
        f"This server has no keys, so it answers only programs on its own machine, and {reason}. "
        f"Use a key: {CREATE_A_KEY}"
    )
