import msgspec
import pytest

from kiro.errors import Invalid
from kiro.forges.base import Cue
from kiro.forges.bitbucket import FORGE
from kiro.forges.registry import parse_target
from kiro.rules.specs import Target
from kiro.settings import Settings
from tests.fakes.bitbucket import FakeBitbucket

URL = "https://bitbucket.org/acme/my.repo/pull-requests/7"


@pytest.mark.parametrize(
    "pasted",
    [
        URL,
        f"{URL}/",
        f"{URL}/add-widgets/diff#comment-1",
        f"<{URL}?t=1|this>",
        "www.Bitbucket.org/Acme/My.Repo/pull-request/7.",
    ],
)
def test_every_form_of_an_address_is_one_target(pasted):
    assert parse_target(pasted, Settings()) == Target("bitbucket", "bitbucket.org", "acme/my.repo", 7, URL)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("acme/widgets/pull-requests/", "goal loop"),
        ("acme/widgets/pipelines/results/1", "goal loop"),
        ("acme/../pull-requests/1", "name"),
        ("acme/a%2Fb/pull-requests/1", "name"),
        ("acme/widgets/pull-requests/0", "number"),
        ("acme/widgets/pull-requests/99999999999", "number"),
    ],
)
def test_what_is_not_a_pull_request_is_refused_with_the_cause(path, cause):
    with pytest.raises(Invalid, match=cause):
        parse_target(f"https://bitbucket.org/{path}", Settings())


def test_a_webhook_is_verified_and_names_the_head_as_a_snapshot_spells_it():
    with FakeBitbucket() as fake:
        headers, body = fake.webhook(pull := fake.pull(), "secret")
    signed = {"x-hub-signature": headers["X-Hub-Signature"]}
    assert FORGE.verify(signed, body, "secret", 0)
    assert not FORGE.verify(signed, body + b" ", "secret", 0)
    for odd in ({}, {"x-hub-signature": "é\udcff"}):
        assert not FORGE.verify(odd, body, "secret", 0)
    assert FORGE.cues(body) == [Cue("acme/widgets", head=pull.head[:12])]


def test_other_events_name_the_pull_request_or_the_repository():
    assert FORGE.cues(b'{"repository": {"full_name": "a/b"}, "pullrequest": {"id": 7}}') == [Cue("a/b", 7)]
    assert FORGE.cues(b'{"repository": {"full_name": "a/b"}, "push": {}}') == [Cue("a/b")]
    with pytest.raises(msgspec.DecodeError):
        FORGE.cues(b"{}")


def test_a_recorded_webhook(payloads):
    body = (payloads / "bitbucket" / "webhook_commit_status.json").read_bytes()
    assert FORGE.cues(body) == [Cue("automationtestharness/testrepo", head="bdf6fac0519f")]
