import base64
import hmac
import json

import msgspec
import pytest

from kiro.errors import Invalid
from kiro.forges.base import Cue
from kiro.forges.gitlab import FORGE
from kiro.forges.registry import parse_target
from kiro.rules.specs import Target
from kiro.settings import Settings

URL = "https://gitlab.com/acme/tools/widgets/-/merge_requests/7"
KEY = bytes(range(32))
SIGNING_TOKEN = "whsec_" + base64.b64encode(KEY).decode()


def parse(text):
    return parse_target(text, Settings(dashboard={"gitlab_hosts": ["git.example.com:8443"]}))


@pytest.mark.parametrize(
    "text",
    [
        *(URL + tail for tail in ("", "/", ".", "/diffs?commit_id=a", "/pipelines", ".diff", ".patch", "#note_1")),
        f"<{URL}|!7>",
        URL.replace("/-/", "/"),
        URL.replace("/7", "/007"),
        URL.replace("https://", "www."),
        URL.upper(),
    ],
)
def test_every_pasted_form_gives_one_target(text):
    assert parse(text) == Target("gitlab", "gitlab.com", "acme/tools/widgets", 7, URL)


def test_a_project_may_be_named_like_a_route():
    assert parse("gitlab.com/a/b/merge_requests/1/-/merge_requests/2").project == "a/b/merge_requests/1"


def test_a_self_managed_host_must_be_allowed_with_its_port():
    assert parse(URL.replace("gitlab.com", "git.example.com:8443")).host == "git.example.com:8443"
    for host in ("git.example.com", "gitlab.com.example.com", "gitlab.com@example.com", "gitlab.com:8443"):
        with pytest.raises(Invalid, match="gitlab_hosts"):
            parse(URL.replace("gitlab.com", host))


@pytest.mark.parametrize("path", ["a/b", "a/b/-/issues/7", "a/b/-/merge_requests/new", "a/b/-/merge_requests/7x"])
def test_another_gitlab_page_is_pointed_to_a_loop(path):
    with pytest.raises(Invalid, match="goal loop"):
        parse(f"https://gitlab.com/{path}")


@pytest.mark.parametrize(
    "project", ["a", "a/..", "a/%2e%2e", "a/b%2Fc", "a/b%3Fx", 'a/b"c', "a/b%0A", "a/" * 600 + "b"]
)
def test_a_path_that_no_project_has_is_refused(project):
    with pytest.raises(Invalid, match="project's path"):
        parse(f"https://gitlab.com/{project}/-/merge_requests/7")


@pytest.mark.parametrize("digits", [0, 10, 5000])
def test_an_absurd_number_is_refused(digits):
    with pytest.raises(Invalid, match="number"):
        parse(f"https://gitlab.com/a/b/-/merge_requests/0{'9' * digits}")


def signed(body, sent_at=1000):
    digest = hmac.digest(KEY, b"id-1.%d.%s" % (sent_at, body), "sha256")
    signatures = f"v1,b2xk v1,{base64.b64encode(digest).decode()}"
    return {"webhook-id": "id-1", "webhook-timestamp": str(sent_at), "webhook-signature": signatures}


@pytest.mark.parametrize(("sent", "genuine"), [("s3cret", True), ("s3cre", False), ("", False), ("\xff\udc80", False)])
def test_a_secret_token_must_match(sent, genuine):
    assert FORGE.verify({"x-gitlab-token": sent}, b"{}", "s3cret", 0) is genuine


def test_an_empty_secret_verifies_nothing():
    assert not FORGE.verify({}, b"{}", "", 0)


def test_a_signature_covers_the_body_and_is_good_for_five_minutes():
    assert FORGE.verify(signed(b"{}"), b"{}", SIGNING_TOKEN, 1300)
    assert not FORGE.verify(signed(b"{}"), b"{}", SIGNING_TOKEN, 1301)
    assert not FORGE.verify(signed(b"{}"), b"{ }", SIGNING_TOKEN, 1000)
    assert not FORGE.verify(signed(b"{}"), b"{}", "not base64 é", 1000)


@pytest.mark.parametrize("odd", ["", "\xff\udc80", "9" * 400, "9" * 5000], ids=len)
@pytest.mark.parametrize("header", ["webhook-id", "webhook-timestamp", "webhook-signature"])
def test_an_odd_header_is_not_genuine(header, odd):
    assert not FORGE.verify(signed(b"{}") | {header: odd}, b"{}", SIGNING_TOKEN, 1000.0)


@pytest.mark.parametrize(
    ("kind", "fields", "cues"),
    [
        ("merge_request", {"object_attributes": {"iid": 7}}, [Cue("a/b", 7)]),
        ("note", {"object_attributes": {"id": 1}, "merge_request": {"iid": 7}}, [Cue("a/b", 7)]),
        ("pipeline", {"object_attributes": {"iid": 3, "sha": "abc"}, "merge_request": {"iid": 7}}, [Cue("a/b", 7)]),
        ("pipeline", {"object_attributes": {"iid": 3, "sha": "abc"}, "merge_request": None}, [Cue("a/b", head="abc")]),
        ("build", {"sha": "abc", "ref": "feature"}, [Cue("a/b", head="abc")]),
        ("build", {"sha": "abc", "ref": "refs/merge-requests/7/merge"}, [Cue("a/b", 7)]),
        ("push", {}, [Cue("a/b")]),
        ("issue", {"object_attributes": {"iid": 7}}, []),
    ],
)
def test_an_event_names_what_to_probe(kind, fields, cues):
    event = {"object_kind": kind, "project": {"path_with_namespace": "a/b"}, **fields}
    assert FORGE.cues(json.dumps(event).encode()) == cues


@pytest.mark.parametrize("body", [b"", b"[]", b'{"action": "opened"}'])
def test_a_body_that_is_not_gitlabs_is_refused(body):
    with pytest.raises(msgspec.DecodeError):
        FORGE.cues(body)
