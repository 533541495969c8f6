import json
import shutil
import sys

import pytest

from tests.fakes.gitlab import FakeGitLab
from tests.fakes.reader import Reader
from tests.fakes.server import Reply

REAL_GLAB = shutil.which("glab")

# Like the real one, it answers for any host with a token variable, or with a token stored under no host.
STAND_IN = """
import json, os, pathlib, sys
home = pathlib.Path.home()
with open(home / "glab.log", "a") as log:
    print(*sys.argv[1:], file=log)
stored = json.loads((home / "glab.json").read_text())
if sys.argv[1:3] == ["auth", "status"]:
    (home / "glab.json").write_text(json.dumps(stored | stored.get("refreshed", {})))
elif sys.argv[3] == "token":
    variables = [os.environ.get(name) for name in ("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN")]
    print(next(filter(None, [*variables, stored.get(sys.argv[-1]), stored.get("token")]), ""))
"""


@pytest.fixture
def glab(bin_dir):
    """Stores logins by host, and gives a function that lists the calls made since."""
    (bin_dir / "glab").write_text(f"#!{sys.executable} -IS{STAND_IN}")
    (bin_dir / "glab").chmod(0o755)

    def store(logins):
        (bin_dir.parent / "glab.json").write_text(json.dumps(logins))
        (bin_dir.parent / "glab.log").write_text("")
        return lambda: (bin_dir.parent / "glab.log").read_text().splitlines()

    return store


@pytest.fixture
def hosted(clock):
    with FakeGitLab(clock) as fake:
        yield fake


@pytest.fixture
def private(clock, tls, tmp_path, monkeypatch):
    """A self-managed host on a port, with a certificate from its own CA."""
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    with FakeGitLab(clock, tls) as fake:
        yield fake


def credentials(fake):
    """What a probe of a public merge request sends."""
    fake.public = True
    with Reader(fake) as reader:
        reader.adapter.read([reader.target(fake.pull())])
    return {request.headers["Authorization"] for request in fake.requests}


def test_a_self_managed_host_is_read_with_its_own_login_and_ca(private, glab):
    glab({private.host: private.token, "gitlab.com": "another-hosts-token"})
    with Reader(private) as reader:
        assert reader.status(private.pull().check("test", "failed")) == "actionable"
        assert reader.secrets.hide(private.token) == "[secret]"


@pytest.mark.parametrize("variable", ["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN"])
def test_a_token_variable_goes_to_gitlab_com_alone(hosted, private, glab, monkeypatch, variable):
    glab({})
    monkeypatch.setenv(variable, hosted.token)
    assert (credentials(hosted), credentials(private)) == ({f"Bearer {hosted.token}"}, {None})


@pytest.mark.parametrize("spelling", ["{}", "https://{}/"])
def test_gitlab_host_moves_the_token_variable_to_that_host(hosted, private, glab, monkeypatch, spelling):
    glab({})
    monkeypatch.setenv("GITLAB_TOKEN", private.token)
    monkeypatch.setenv("GITLAB_HOST", spelling.format(private.host))
    assert (credentials(hosted), credentials(private)) == ({None}, {f"Bearer {private.token}"})


@pytest.mark.parametrize("named", ["127.0.0.1", "gitlab.com.example.com", "https://[broken"])
def test_a_host_that_only_looks_alike_gets_no_token(hosted, private, monkeypatch, named):
    monkeypatch.setenv("GITLAB_TOKEN", private.token)
    monkeypatch.setenv("GITLAB_HOST", named)
    assert credentials(hosted) == credentials(private) == {None}


def test_a_token_stored_under_no_host_goes_to_the_default_host_alone(hosted, private, glab):
    glab({"token": hosted.token})
    assert (credentials(hosted), credentials(private)) == ({f"Bearer {hosted.token}"}, {None})


def test_an_expired_login_is_refreshed_by_glab(hosted, glab):
    calls = glab({"gitlab.com": "expired-token", "refreshed": {"gitlab.com": hosted.token}})
    with Reader(hosted) as reader:
        assert reader.status(hosted.pull()) == "ready"
    assert calls().count("auth status --hostname gitlab.com") == 1


def test_a_revoked_login_is_retried_once_and_names_the_remedy(hosted, glab):
    glab({"gitlab.com": "revoked-token"})
    with Reader(hosted) as reader:
        error = reader.error(hosted.pull())
    assert (error.kind, len(hosted.requests)) == ("authentication", 2)
    assert "glab auth login --hostname gitlab.com" in error.message


@pytest.mark.parametrize("signed_in", [True, False])
def test_a_quiet_probe_starts_no_subprocess(hosted, glab, signed_in):
    logins = {"gitlab.com": hosted.token} if signed_in else {}
    glab(logins)
    hosted.public, pull = True, hosted.pull()
    hosted.run(pull, hosted.job("jenkins", "failed", kind="statuses"))
    with Reader(hosted) as reader:
        reader.read(pull)
        calls = glab(logins)
        assert (reader.status(pull), calls()) == ("actionable", [])


def test_with_no_login_a_public_merge_request_is_read_but_for_its_threads(hosted):
    pull = hosted.pull().check("test", "passed")
    with Reader(hosted) as reader:
        assert reader.error(pull).kind == "not_found"
        hosted.public = True
        assert reader.status(pull) == "ready"
        pull.open_thread()
        assert reader.codes(pull) == ["hidden"]
        assert "glab auth login" in reader.read(pull).hidden[0]


def test_anonymous_access_uses_no_login_that_is_at_hand(hosted, glab, monkeypatch):
    calls = glab({"gitlab.com": hosted.token})
    monkeypatch.setenv("GITLAB_TOKEN", hosted.token)
    hosted.public = True
    with Reader(hosted, anonymous=True) as reader:
        assert reader.status(hosted.pull().check("test", "running")) == "pending"
    assert ({request.headers["Authorization"] for request in hosted.requests}, calls()) == ({None}, [])


@pytest.mark.skipif(not REAL_GLAB, reason="glab is not installed")
def test_the_real_glab_refreshes_its_login_and_keeps_it_to_its_host(private, hosted, bin_dir, tmp_path, monkeypatch):
    (bin_dir / "glab").symlink_to(REAL_GLAB)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("GLAB_CONFIG_DIR", str(tmp_path))
    login = {
        "token": "expired-token",
        "is_oauth2": "true",
        "oauth2_refresh_token": "refresh-token",
        "oauth2_expiry_date": "01 Jan 20 00:00 UTC",
        "client_id": "client",
    }
    config = {"host": private.host, "token": "token-of-no-host", "hosts": {private.host: login}}
    (tmp_path / "config.yml").write_text(json.dumps(config))
    (tmp_path / "config.yml").chmod(0o600)
    grant = {"access_token": private.token, "refresh_token": "next", "token_type": "Bearer", "expires_in": 7200}
    private.outage = lambda request: request.path == "/oauth/token" and Reply(grant)
    with Reader(private) as reader:
        assert reader.status(private.pull()) == "ready"
    assert credentials(hosted) == {None}
