"""The forges we know, which one a URL belongs to, and who may read it with which credential."""

import html
import re
import threading
from importlib import import_module
from urllib.parse import SplitResult, urlsplit

from kiro.clock import Clock
from kiro.errors import Invalid
from kiro.forges.base import Access, Adapter, Forge, ForgeError
from kiro.redact import Secrets
from kiro.rules.specs import Target
from kiro.rules.text import one_line, printable
from kiro.settings import Settings

NAMES = ("github", "gitlab", "azure", "bitbucket")

# These forges' credentials are the operator's, and serve only conversations that the operator holds in the dashboard.
_DASHBOARD_ONLY = ("azure", "bitbucket")

_MARKUP = re.compile(r"\[[^\]]*\]\((?P<markdown>[^)]+)\)|<(?P<slack>[^|>]+)(?:\|[^>]*)?>")
_USE_A_LOOP = "For anything else, use a goal loop."


def forge(name: str) -> Forge:
    found: Forge = import_module(f"kiro.forges.{name}").FORGE
    return found


def parse_target(text: str, settings: Settings) -> Target:
    """The pull request at an address as people paste it. Makes no request."""
    url = _clean(text)
    for name in NAMES:
        if target := forge(name).parse(url, settings):
            return target
    raise Invalid.field("target", _why_not(url))


def lane_of(target: Target, channel: str) -> str:
    """The host and credential that read `target` for a conversation in `channel`. Lanes share nothing."""
    anonymous = target.forge in _DASHBOARD_ONLY and channel != "dashboard"
    return f"{target.forge} {target.host} {'anonymous' if anonymous else 'owner'}"


class Forges:
    """One adapter for each lane, kept for its connections, login and cache."""

    def __init__(self, settings: Settings, clock: Clock, secrets: Secrets) -> None:
        self._settings, self._clock, self._secrets = settings, clock, secrets
        self._adapters: dict[str, Adapter] = {}
        self._lock = threading.Lock()

    def adapter(self, lane: str) -> Adapter:
        """Raises ForgeError for a host that has left the allowlist since it was armed."""
        with self._lock:
            if lane not in self._adapters:
                name, host, scope = lane.split()
                if host not in self.hosts(name):
                    raise ForgeError("permission", f"{host} is no longer in dashboard.{name}_hosts. Add it again.")
                access = Access(host, scope == "anonymous", self._settings, self._clock, self._secrets)
                self._adapters[lane] = forge(name).connect(access)
            return self._adapters[lane]

    def hosts(self, name: str) -> list[str]:
        allowed = self._settings.dashboard
        return {
            "github": ["github.com", *allowed.github_hosts],
            "gitlab": ["gitlab.com", *allowed.gitlab_hosts],
            "azure": ["dev.azure.com"],
            "bitbucket": ["bitbucket.org"],
        }[name]

    def reread_login(self, lane: str) -> None:
        """Have the lane's next request look for the login again, as after the person has signed in."""
        if adapter := self._adapters.get(lane):
            adapter.client.login.forget()

    def close(self) -> None:
        for adapter in self._adapters.values():
            adapter.client.close()


def _clean(text: str) -> SplitResult:
    """Strip what chat and prose put around an address. The host comes back as lower-case `host[:port]`."""
    text = printable(text).strip().lstrip("(\"'`“‘*").rstrip(".,;:!?\"'`”’* ")
    if markup := _MARKUP.match(text):
        text = markup["markdown"] or html.unescape(markup["slack"])
    text = text.strip().rstrip(".,;:!?)\"'`”’>")
    try:
        url = urlsplit(text if "://" in text else f"https://{text}")
        host, port = (url.hostname or "").rstrip("."), url.port
    except ValueError:
        host, port = "", None
    if not re.fullmatch(r"[a-z0-9.-]+", host) or url.scheme not in ("http", "https") or not url.path.strip("/"):
        raise Invalid.field(
            "target",
            f"That is not a pull request's address. Give its full URL, such as "
            f"https://github.com/OWNER/REPO/pull/123. {_USE_A_LOOP}",
        )
    if host.removeprefix("www.") in ("github.com", "gitlab.com", "bitbucket.org", "dev.azure.com"):
        host = host.removeprefix("www.")
    return url._replace(scheme="https", netloc=host if port in (None, 443) else f"{host}:{port}")


def _why_not(url: SplitResult) -> str:
    host, path = one_line(url.netloc, 100), url.path.lower()
    for mark, name, title in (("/merge_requests/", "gitlab", "GitLab"), ("/pull/", "github", "GitHub Enterprise")):
        if mark in path:
            return (
                f"{host} is not an allowed host. If it is your {title}, add "
                f'{name}_hosts = ["{host}"] under [dashboard] in config.toml and restart. {_USE_A_LOOP}'
            )
    if "/_git/" in path:
        return "Azure DevOps Server is not supported, only Azure DevOps Services. Use a goal loop."
    if "/pull-requests/" in path:
        return "Bitbucket Data Center is not supported, only Bitbucket Cloud. Use a goal loop."
    return f"That is not a pull request on GitHub, GitLab, Azure DevOps or Bitbucket. {_USE_A_LOOP}"
