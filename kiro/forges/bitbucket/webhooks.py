"""Bitbucket Cloud webhooks."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct

from kiro.forges.base import Cue, signed_with
from kiro.forges.bitbucket.urls import revision


def verify(headers: Mapping[str, str], body: bytes, secret: str, now: float) -> bool:
    return signed_with(secret, body, headers.get("x-hub-signature", ""), "sha256=")


class _Repository(Struct):
    full_name: str


class _PullRequest(Struct):
    id: int


class _Commit(Struct):
    hash: str = ""


class _Status(Struct):
    commit: _Commit | None = None


class _Event(Struct):
    repository: _Repository
    pullrequest: _PullRequest | None = None
    commit_status: _Status | None = None


def cues(body: bytes) -> list[Cue]:
    event = msgspec.json.decode(body, type=_Event)
    project = event.repository.full_name.lower()
    if event.pullrequest:
        return [Cue(project, event.pullrequest.id)]
    commit = event.commit_status.commit if event.commit_status else None
    return [Cue(project, head=revision(commit.hash) if commit else "")]
