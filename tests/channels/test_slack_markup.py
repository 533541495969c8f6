import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from kiro.channels.slack.layout import content, parts_of
from kiro.channels.slack.markup import mrkdwn, plain
from kiro.store.channels import Outgoing

PIECES = [*"<>&|!@*_~`#[]()\\\n ", "here", "U1", "```", "&lt;", "&#60;", "https://a.example/", "](", "- ", "|-|\n"]


@pytest.mark.parametrize(
    ("markdown", "slack"),
    [
        ("**bold** *slant* ~~gone~~ `a<b`", "*bold* _slant_ ~gone~ `a&lt;b`"),
        ("# A **big** title\n\ntext", "*A big title*\n\ntext"),
        ("[the **run**](https://a.example/?a=1&b=2)", "<https://a.example/?a=1&amp;b=2|the run>"),
        ("<https://a.example/x>", "<https://a.example/x>"),
        ("[x](https://a.example/a|b)", "<https://a.example/a%7Cb|x>"),
        ("![chart](https://a.example/c.png)", "<https://a.example/c.png|chart>"),
        ("[app.py](src/app.py) [all](!channel) [you](@U1)", "app.py (src/app.py) all (!channel) you (@U1)"),
        ("- a\n  - b\n- c", "• a\n    • b\n• c"),
        ("3. a\n4. b", "3. a\n4. b"),
        ("- run\n  ```\n  a\n  b\n  ```", "• run\n```\na\nb\n```"),
        ("> said\n> twice", "> said\n> twice"),
        ("```python\nif **a** < b:\n    go()\n```", "```\nif **a** &lt; b:\n    go()\n```"),
        ("| Check | State |\n|-|-|\n| lint | **ok** |\n| e2e | |", "```\nCheck  State\nlint   ok\ne2e\n```"),
        ("<b>snake_case_name</b> &amp;", "&lt;b&gt;snake_case_name&lt;/b&gt; &amp;"),
        ("[a]: https://a.example", "[a]: https://a.example"),
    ],
)
def test_markdown_is_written_in_slacks_formatting(markdown, slack):
    assert mrkdwn(markdown) == slack


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_the_only_spans_in_a_reply_are_web_links(markdown):
    assert not re.search(r"<(?!https?://|mailto:)", mrkdwn(markdown))


@pytest.mark.parametrize(
    ("slack", "typed"),
    [
        ("<@UBOT> hi <@UBOT|kiro>", "hi"),
        ("ask <@U1> in <#C1|general>, <!here> <!subteam^S1|@ops>", "ask @U1 in #general, @here @ops"),
        ("<https://a.example/1?a=1&amp;b=2|https://b.example/2>", "https://a.example/1?a=1&b=2"),
        ("fix <http://setup.py|setup.py> for <mailto:a@b.example|a@b.example>", "fix setup.py for a@b.example"),
        ("a &lt;b&gt; &amp;lt;", "a <b> &lt;"),
    ],
)
def test_slacks_markup_is_undone(slack, typed):
    assert plain(slack, "UBOT") == typed


def test_a_notice_is_literal_but_for_its_links():
    message = Outgoing(kind="ended", text="*lint* failed on https://a.example/pull/1. See (https://a.example/2)")
    [part] = parts_of(message)
    [section] = content(message, 0, part, ())["blocks"][0]["elements"]

    assert section["elements"] == [
        {"type": "text", "text": "*lint* failed on "},
        {"type": "link", "url": "https://a.example/pull/1"},
        {"type": "text", "text": ". See ("},
        {"type": "link", "url": "https://a.example/2"},
        {"type": "text", "text": ")"},
    ]


def test_the_manifest_grants_what_each_event_needs():
    manifest = yaml.safe_load((Path(__file__).parents[2] / "docs" / "slack-manifest.yaml").read_text())
    needs = {
        "app_mention": "app_mentions:read",
        "message.channels": "channels:history",
        "message.groups": "groups:history",
        "message.im": "im:history",
        "message.mpim": "mpim:history",
    }
    settings = manifest["settings"]

    assert set(settings["event_subscriptions"]["bot_events"]) == set(needs)
    assert set(manifest["oauth_config"]["scopes"]["bot"]) == {*needs.values(), "chat:write", "im:write"}
    assert settings["socket_mode_enabled"] and settings["interactivity"]["is_enabled"]
