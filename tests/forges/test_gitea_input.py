"""What needs no Gitea server: its globs, its webhooks, and rules that it hides. The rest is in tests/e2e."""

import hmac
import json

import pytest

from kiro.forges.base import Cue
from kiro.forges.gitea import FORGE, globs
from kiro.rules.snapshot import Snapshot
from kiro.rules.verdict import classify

SECRET = "hook-secret-0123"
REPOSITORY = {"repository": {"full_name": "Acme/Widgets"}}


@pytest.mark.parametrize(
    ("pattern", "matched", "unmatched"),
    [
        ("ci/*", "ci/unit/linux", "CI/unit"),
        ("CI / test (*)", "CI / test (push)", "CI / test"),
        ("job-?", "job-1", "job-12"),
        ("py3[0-9]", "py39", "py3x"),
        ("py3[!0-9]", "py3x", "py39"),
        ("{lint,test-{a,b}*}!", "test-b2!", "test-c!"),
        ("a,b}", "a,b}", "a"),
        (r"t \[1\]\*", "t [1]*", "t 1"),
        ("*a" * 40 + "b", "a" * 250 + "b", "a" * 250),
    ],
)
def test_a_required_checks_glob(pattern, matched, unmatched):
    assert (globs.matches(pattern, matched), globs.matches(pattern, unmatched)) == (True, False)


def test_in_a_files_glob_only_two_stars_cross_a_separator():
    patterns = ["*.py", "src/*", "src?app.py", "src/*.py", "**.py"]
    assert [each for each in patterns if globs.matches(each, "src/app.py", "./")] == ["src/*.py", "**.py"]


@pytest.mark.parametrize("header", ["X-Gitea-Signature", "X-Forgejo-Signature"])
def test_a_webhook_needs_the_secrets_signature(app, header):
    def deliver(signature, body=b"{}"):
        return app.http.post(f"{app.url}/hooks/gitea", data=body, headers={header: signature}).status_code

    def signed(secret, body=b"{}"):
        return hmac.digest(secret.encode(), body, "sha256").hex()

    assert deliver(signed("")) == 401  # none is set
    app.restart(gitea={"webhook_secret": SECRET})
    assert [deliver(each) for each in (signed(SECRET), signed("another"), "", "é")] == [202, 401, 401, 401]
    assert deliver(signed(SECRET, b"payload=1"), b"payload=1") == 422


@pytest.mark.parametrize(
    ("event", "cues"),
    [
        (REPOSITORY | {"pull_request": {"number": 7}}, [Cue("acme/widgets", 7)]),
        (REPOSITORY | {"issue": {"number": 7}, "pull_request": None}, [Cue("acme/widgets", 7)]),
        (REPOSITORY | {"sha": "abc"}, [Cue("acme/widgets", head="abc")]),
        (REPOSITORY | {"after": "abc", "commits": []}, [Cue("acme/widgets")]),
        ({"run": REPOSITORY | {"commit_sha": "abc"}}, [Cue("acme/widgets", head="abc")]),
        (REPOSITORY | {"release": {}}, []),
        ({"repository": None}, []),
    ],
)
def test_what_a_webhook_is_about(event, cues):
    assert FORGE.cues(json.dumps(event).encode()) == cues


def test_an_unconfirmed_merge_rule_holds_back_only_ready_to_merge():
    snapshot = Snapshot(state="open", head="abc", mergeable="yes", unconfirmed=("It is behind",))
    said = [classify(snapshot, objective).reasons[0].text for objective in ("review_ready", "merge_ready", "merged")]
    assert said == ["Ready for review", "It is behind", "Waiting to be merged"]
