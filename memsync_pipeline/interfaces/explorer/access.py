"""Who may look: whoever has the printed token, on loopback, or a tenant's key."""

import hmac
import secrets
from typing import NamedTuple

from starlette.requests import Request

from memsync_pipeline.interfaces.serving.access import secret_in
from memsync_pipeline.interfaces.serving.errors import Forbidden, Unauthenticated
from memsync_pipeline.store import Store
from memsync_pipeline.store.keys import check_key


class Visitor(NamedTuple):
    tenant_id: str | None
    """None may see every tenant."""
    session: str
    form_token: str


class Sessions:
    """A cookie holds a session's id and never the secret, since browsers send it to every port of the host."""

    def __init__(self, store: Store, token: str | None, port: int) -> None:
        self.cookie = f"memsync_explorer_{port}"
        self.has_token = token is not None
        self._store, self._token = store, token
        self._salt = secrets.token_bytes(32)
        self._secrets: dict[str, str] = {}

    def admit(self, secret: str | None) -> Visitor:
        """A key is checked at each request, so that a revocation is immediate."""
        if not secret:
            raise Unauthenticated("")
        tenant_id = None
        if self._token is None or not _is_same(secret, self._token):
            if (owner := check_key(self._store, secret).owner) is None:
                raise Unauthenticated("That token or key is unknown, revoked, or from an earlier start.")
            if owner.user_id is not None:
                raise Unauthenticated("That key is bound to one user. The explorer needs a key of the tenant.")
            tenant_id = owner.tenant_id
        session = self._signed(secret)
        self._secrets[session] = secret
        return Visitor(tenant_id, session, self._signed(session))

    def visitor(self, request: Request) -> Visitor:
        sent = secret_in(request.headers.get("x-api-key"), request.headers.get("authorization"))
        return self.admit(sent or self._secrets.get(request.cookies.get(self.cookie, "")))

    def _signed(self, text: str) -> str:
        return hmac.new(self._salt, text.encode(errors="replace"), "sha256").hexdigest()


def require_own_form(request: Request, visitor: Visitor | None, form_token: str) -> None:
    """Signing in has no visitor yet, so there the browser's word on where the form came from must do."""
    is_foreign = request.headers.get("sec-fetch-site", "same-origin") != "same-origin"
    if is_foreign or (visitor is not None and not _is_same(form_token, visitor.form_token)):
        raise Forbidden("This form did not come from the explorer, or is out of date. Reload the page and try again.")


def _is_same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())
