"""Azure DevOps service hooks. They are not signed: the secret itself comes as a password or in a header."""

import base64
import hmac
from collections.abc import Mapping
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from kiro.forges.base import Cue

SECRET_HEADER = "x-kiro-secret"


def verify(headers: Mapping[str, str], body: bytes, secret: str, now: float) -> bool:
    offered = (_password(headers.get("authorization", "")), headers.get(SECRET_HEADER, "").encode(errors="replace"))
    return bool(secret) and any(hmac.compare_digest(each, secret.encode()) for each in offered)


def _password(authorization: str) -> bytes:
    scheme, _, encoded = authorization.partition(" ")
    try:
        return base64.b64decode(encoded).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""


class _Named(Struct):
    name: str = ""


class _Repository(_Named):
    url: str = ""
    project: _Named | None = None


class _Resource(Struct, rename="camel"):
    """A pull request, a comment on one, a push or a build."""

    pull_request: "_Resource | None" = None
    pull_request_id: int | None = None
    repository: _Repository | None = None
    project: _Named | None = None
    url: str = ""
    source_branch: str | None = None


class _Event(Struct, rename="camel"):
    event_type: str
    resource: _Resource


def cues(body: bytes) -> list[Cue]:
    resource = msgspec.json.decode(body, type=_Event).resource
    resource = resource.pull_request or resource
    repository = resource.repository
    if not repository:
        return []
    project, org = repository.project or resource.project, _organisation(repository.url or resource.url)
    if not (project and org):
        return []
    number = resource.pull_request_id
    if resource.source_branch:
        # A build names no pull request, but runs on refs/pull/NUMBER/merge.
        digits = resource.source_branch.removeprefix("refs/pull/").removesuffix("/merge")
        if not digits.isdecimal() or len(digits) > 10:
            return []
        number = int(digits)
    return [Cue(f"{org}/{project.name}/{repository.name}", number)]


def _organisation(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    name, _, domain = (parts.hostname or "").partition(".")
    return name if domain == "visualstudio.com" else parts.path.lstrip("/").partition("/")[0]
