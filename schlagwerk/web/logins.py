"""Who a request is from. Without accounts, on loopback, a name is all that is asked."""

import base64
import hashlib
import hmac
import secrets
import threading
import time
from contextlib import suppress
from pathlib import Path

from fastapi import HTTPException, Request

from schlagwerk.accounts import Accounts
from schlagwerk.services import USER, is_loopback
from schlagwerk.settings import Settings

COOKIE = "schlagwerk"
SESSION = 14 * 86_400
PENALTY = 1


class Logins:
    def __init__(self, home: Path, host: str) -> None:
        self._accounts, self._is_local = Accounts(home), is_loopback(host)
        self._checking, self._salt = threading.Lock(), secrets.token_bytes(16)
        self._admitted: set[bytes] = set()

    @property
    def need_password(self) -> bool:
        return not self._is_local or bool(self._accounts.hashes())

    def admits(self, name: str, password: str) -> bool:
        """A program sends its password with every request, and hashing is slow on purpose."""
        stored = self._accounts.hashes().get(name, "")
        token = hmac.digest(self._salt, repr((stored, password)).encode(), "sha256")
        if token not in self._admitted:
            with self._checking:  # guesses take turns
                if not self._accounts.admits(name, password):
                    time.sleep(PENALTY)
                    return False
            self._admitted.add(token)
        return True

    def session(self, name: str, until: int | None = None) -> str:
        """Signed with the password's salted hash, so a new password or a removal ends it."""
        text = f"{name.encode().hex()}.{until or int(time.time()) + SESSION}"
        key = self._accounts.hashes().get(name, "").encode()
        return f"{text}.{hmac.new(key, text.encode(), hashlib.sha256).hexdigest()}"

    def require(self, request: Request, needs_name: bool = False) -> str:
        name, password = _basic(request)
        if not self.need_password:
            name = self._in_session(request) or name
        elif not (name and self.admits(name, password)):
            name = self._in_session(request)
        if not name and (needs_name or self.need_password):
            raise _refusal()
        return name

    def require_for_metrics(self, request: Request, settings: Settings) -> None:
        """Prometheus may use the operator's password, as for Flower."""
        expected = settings.password.get_secret_value() if settings.password else ""
        name, password = _basic(request)
        if expected and name == USER and hmac.compare_digest(password.encode(), expected.encode()):
            return
        if expected and not self.need_password:
            raise _refusal()
        self.require(request)

    def _in_session(self, request: Request) -> str:
        with suppress(ValueError):
            encoded, until, _ = (cookie := request.cookies.get(COOKIE, "")).split(".")
            name = bytes.fromhex(encoded).decode()
            is_known = name in self._accounts.hashes() or not self.need_password
            is_ours = hmac.compare_digest(cookie.encode(), self.session(name, int(until)).encode())
            return name if is_known and is_ours and int(until) > time.time() else ""
        return ""


def _refusal() -> HTTPException:
    return HTTPException(
        401, "Log in with your name.", {"WWW-Authenticate": 'Basic realm="schlagwerk"'}
    )


def _basic(request: Request) -> tuple[str, str]:
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "basic":
            name, _, password = base64.b64decode(encoded).decode().partition(":")
            return name, password
    return "", ""
