import json

import msgspec
import pytest

from kiro.errors import Invalid
from kiro.forges.azure import FORGE
from kiro.forges.base import Cue
from kiro.forges.registry import parse_target
from kiro.rules.specs import Target
from kiro.settings import Settings
from tests.fakes.azure import FakeAzure

URL = "https://dev.azure.com/acme/my%20shop/_git/my%20shop/pullrequest/7"


@pytest.mark.parametrize(
    "pasted",
    [
        URL,
        "dev.azure.com/acme/My Shop/_git/My Shop/pullRequest/007",
        "https://acme@dev.azure.com/acme/_git/My%20Shop/pullrequest/7",
        "https://dev.azure.com/acme/My%20Shop/Team/_git/My%20Shop/pullrequest/7",
        "https://ACME.visualstudio.com/My%20Shop/_git/My%20Shop/pullrequest/7",
        "https://acme.visualstudio.com/DefaultCollection/My%20Shop/_git/My%20Shop/pullrequest/7",
        "https://acme.visualstudio.com/defaultcollection/_git/My%20Shop/pullrequest/7",
        "https://acme.visualstudio.com/_git/_optimized/My%20Shop/pullrequest/7",
    ],
)
def test_every_form_of_an_address_is_one_target(pasted):
    assert parse_target(pasted, Settings()) == Target("azure", "dev.azure.com", "acme/my shop/my shop", 7, URL)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("acme/shop/_git/widgets", "goal loop"),
        ("acme/shop/_build/results?buildId=1", "goal loop"),
        ("acme/../_git/widgets/pullrequest/1", "name"),
        ("acme/shop/_git/a%2Fb/pullrequest/1", "name"),
        ("acme/shop/_git/a%3Fb/pullrequest/1", "name"),
        ("acme/shop/_git/a%0Ab/pullrequest/1", "name"),
        ("acme/shop/_git/widgets/pullrequest/0", "number"),
        ("acme/shop/_git/widgets/pullrequest/" + "9" * 5000, "number"),
    ],
    ids=lambda text: text[:40],
)
def test_what_is_not_a_pull_request_is_refused_with_the_cause(path, cause):
    with pytest.raises(Invalid, match=cause):
        parse_target(f"https://dev.azure.com/{path}", Settings())


def test_names_are_decoded_once_and_encoded_once():
    target = parse_target("https://dev.azure.com/acme/a%2520b/_git/c+d é/pullrequest/1", Settings())
    assert target.project == "acme/a%20b/c+d é"
    assert target.url.endswith("/a%2520b/_git/c%2Bd%20%C3%A9/pullrequest/1")


def test_a_builds_webhook_is_verified_by_its_password_and_names_the_pull_request():
    with FakeAzure() as fake:
        headers, body = fake.webhook(fake.pull(7), "sécret:1")
    headers = {name.lower(): value for name, value in headers.items()}
    assert FORGE.verify(headers, body, "sécret:1", 0)
    assert not FORGE.verify(headers, body, "other", 0)
    assert FORGE.cues(body) == [Cue("acme/shop/widgets", 7)]
    assert FORGE.cues(body.replace(b"refs/pull/7/merge", b"refs/heads/main")) == []


@pytest.mark.parametrize("odd", ["", "Basic", "Basic !", "Basic é", "Bearer secret", "\udcff"])
def test_the_secret_may_come_in_a_header_and_odd_headers_are_refused(odd):
    assert FORGE.verify({"authorization": odd, "x-kiro-secret": "secret"}, b"", "secret", 0)
    assert not FORGE.verify({"authorization": odd, "x-kiro-secret": odd}, b"", "secret", 0)
    assert not FORGE.verify({"authorization": odd}, b"", "", 0)


def test_recorded_updates_and_comments_name_their_pull_request(payloads):
    event = json.loads((payloads / "azure" / "webhook_pr_updated.json").read_text())
    comment = {**event, "resource": {"comment": {}, "pullRequest": event["resource"]}}
    for each in (event, comment):
        assert FORGE.cues(json.dumps(each).encode()) == [Cue("fabrikam/Fabrikam/Fabrikam", 1)]


def test_another_services_body_is_refused():
    with pytest.raises(msgspec.DecodeError):
        FORGE.cues(b'{"action": "opened"}')
