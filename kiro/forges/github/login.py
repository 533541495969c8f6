"""The person's `gh` login, for the one host that it belongs to."""

import os

from kiro.forges.base import Access
from kiro.forges.github.urls import PUBLIC_HOST, TENANT_SUFFIX
from kiro.forges.logins import Login, ask_tool

_PUBLIC_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
_ENTERPRISE_VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


def login_help(host: str) -> str:
    if host == PUBLIC_HOST:
        return "Run `gh auth login`, or set GH_TOKEN to a token that can read the repository."
    return f"Run `gh auth login --hostname {host}`, or set GH_ENTERPRISE_TOKEN with GH_HOST={host}."


def login_for(access: Access) -> Login:
    return Login(access, lambda: _header(access), login_help(access.host))


def _header(access: Access) -> str | None:
    token = next(filter(None, (os.environ.get(name, "").strip() for name in _variables(access))), None)
    if not token:
        # gh would answer with these variables for hosts that they do not belong to.
        env = {k: v for k, v in os.environ.items() if k not in _PUBLIC_VARIABLES + _ENTERPRISE_VARIABLES}
        token = ask_tool(["gh", "auth", "token", "--hostname", access.host], env)
    return token and f"Bearer {token}"


def _variables(access: Access) -> tuple[str, ...]:
    """The variables whose token is known to be this host's."""
    named = os.environ.get("GH_HOST", "").strip().lower() or PUBLIC_HOST
    if access.host == PUBLIC_HOST:
        return () if named.endswith(TENANT_SUFFIX) else _PUBLIC_VARIABLES  # gh keeps a tenant's token in GH_TOKEN too
    owners = {named} if named != PUBLIC_HOST else set(access.settings.dashboard.github_hosts)
    return _ENTERPRISE_VARIABLES if owners == {access.host} else ()
