"""Addresses as people paste them, on every forge."""

import html
import socket
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kiro.errors import Invalid
from kiro.forges.registry import label_of, parse_target
from kiro.settings import Settings

HOSTS = {"github_hosts": ["ghe.example.com"], "gitlab_hosts": ["git.example.com:8443"]}
SERVERS = ["https://code.example.org", "https://code.example.org/Team/git", "https://code.example.org:3000"]
FORMS = {
    "github.com/{a}/{b}/pull/{n}": "github",
    "ghe.example.com/{a}/{b}/pull/{n}": "github",
    "gitlab.com/{a}/{b}/-/merge_requests/{n}": "gitlab",
    "git.example.com:8443/{a}/sub/group/{b}/-/merge_requests/{n}": "gitlab",
    "dev.azure.com/{a}/my%20shop/_git/{b}/pullrequest/{n}": "azure",
    "bitbucket.org/{a}/{b}/pull-requests/{n}": "bitbucket",
    "code.example.org/{a}/{b}/pulls/{n}": "gitea",
    "code.example.org/Team/git/{a}/{b}/pulls/{n}": "gitea",
    "code.example.org:3000/{a}/{b}/pulls/{n}": "gitea",
}
TAILS = ["", "/", "/files", "/commits/0a1b2c", "/diffs?view=inline&w=1", "?_a=files", "#note_1", "/files/#r12"]
WRAPPERS = ["{}", "  {}\n", "{}.", "{},", "({})", "({}).", '"{}"', "“{}”", "`{}`", "**{}**", "<{}>", "<{}>."]
WRAPPERS += ["[the fix]({})", "([#7]({}))", "\u200b{}\ufeff"]

names = st.from_regex(r"[a-z0-9][a-z0-9-]{0,8}[a-z0-9]", fullmatch=True)


@pytest.fixture(scope="module")
def parse():
    allowed = Settings(dashboard=HOSTS, gitea={"servers": SERVERS})
    return lambda text: parse_target(text, allowed)


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    for name in ("getaddrinfo", "socket"):
        monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("reading an address reached for the network"))


@st.composite
def pasted(draw):
    """A forge, a plain address on it, and the same address dressed up."""
    form, owner = draw(st.sampled_from(list(FORMS))), draw(names)
    plain = text = form.format(
        a=owner, b=draw(names) + draw(st.sampled_from(["", ".js"])), n=draw(st.integers(1, 10**8))
    )
    if FORMS[form] == "azure":
        legacy = draw(
            st.sampled_from(["dev.azure.com/{}/", "{}.visualstudio.com/", "{}.visualstudio.com/DefaultCollection/"])
        )
        text = text.replace(f"dev.azure.com/{owner}/", legacy.format(owner)).replace(
            "%20", draw(st.sampled_from(["%20", " "]))
        )
    if not any(word in text for word in ("example.", "visualstudio.com")):
        text = draw(st.sampled_from(["", "www."])) + text
    text = draw(st.sampled_from(["https://", "http://", ""])) + text + draw(st.sampled_from(TAILS))
    text = draw(st.sampled_from([str, str.upper, str.title]))(text)
    slack = f"<{html.escape(text)}|the fix>"
    return FORMS[form], f"https://{plain}", draw(st.sampled_from([slack, *(each.format(text) for each in WRAPPERS)]))


@settings(max_examples=400)
@given(pasted())
def test_every_decoration_gives_the_same_target(parse, case):
    forge, plain, text = case
    target = parse(text)
    assert (target, target.forge, target.url) == (parse(plain), forge, plain)


def test_a_label_is_written_as_its_forge_writes_it(parse):
    assert label_of(parse("github.com/a/b/pull/7")) == "a/b#7"
    assert label_of(parse("gitlab.com/a/b/-/merge_requests/7")) == "a/b!7"


FRAGMENTS = [*"/%@:[]<>|()?#.\\ \n\0\ud800İ²℀", "..", "%2F", "%00", "%ff", "://", "9" * 5000, "/-/", "/_git/", "/pull/"]


@settings(max_examples=400)
@given(pasted(), st.lists(st.tuples(st.integers(0, 90), st.sampled_from(FRAGMENTS) | st.text(max_size=4)), max_size=3))
def test_a_damaged_address_is_refused_or_is_one_that_reads_back_the_same(parse, case, damage):
    text = case[2]
    for at, fragment in damage:
        text = text[:at] + fragment + text[at:]
    try:
        target = parse(text)
    except Invalid as refusal:
        assert refusal.message.isprintable() and len(refusal.message) < 500
        assert any(remedy in refusal.message for remedy in ("goal loop", "Copy "))
    else:
        assert parse(target.url) == target
        assert target.url.isascii() and not {"", ".", ".."} & set(target.project.split("/"))


@given(st.text() | st.text(st.sampled_from(FRAGMENTS[:20])))
def test_any_text_gives_a_target_or_a_refusal(parse, text):
    with suppress(Invalid):
        assert parse(text).number > 0


@pytest.mark.parametrize(
    ("text", "cause", "remedy"),
    [
        ("my pull request", "not a pull request's address", "full URL"),
        ("ftp://github.com/a/b/pull/1", "not a pull request's address", "full URL"),
        ("https://github.com/a/b/issues/1", "not a pull request", "goal loop"),
        ("https://gitlab.com/a/b/-/issues/1", "not a merge request", "goal loop"),
        ("https://dev.azure.com/a/b/_build", "not a pull request's", "goal loop"),
        ("https://bitbucket.org/a/b/src", "not a pull request's", "goal loop"),
        ("https://git.example.com/a/b/-/merge_requests/1", "not an allowed host", 'gitlab_hosts = ["git.example.com"]'),
        ("https://code.example.com/a/b/pull/1", "not an allowed host", 'github_hosts = ["code.example.com"]'),
        ("https://tfs.example.com/tfs/a/_git/b/pullrequest/1", "Azure DevOps Server", "goal loop"),
        ("https://git.example.com/projects/A/repos/b/pull-requests/1", "Bitbucket Data Center", "goal loop"),
        ("https://codeberg.org/a/b/pulls/1", "not a listed server", 'servers = [{url = "https://codeberg.org", token'),
        ("http://example.com:3000/Git/a/b/pulls/1/files", "not a listed", 'url = "https://example.com:3000/Git"'),
        ("http://localhost:3000/a/b/pulls/1", "not a listed server", 'url = "http://localhost:3000"'),
        ("https://code.example.org/other/a/b/pulls/1", "not a listed", 'url = "https://code.example.org/other"'),
        ("https://code.example.org/a/b/issues/1", "not a pull request's", "code.example.org/OWNER/REPO/pulls/123"),
        ("https://example.com/a/b/changes/1", "not a pull request on GitHub", "goal loop"),
    ],
)
def test_a_refusal_names_its_cause_and_the_remedy(parse, text, cause, remedy):
    with pytest.raises(Invalid) as refusal:
        parse(text)
    assert cause in refusal.value.message and remedy in refusal.value.fields["target"]
