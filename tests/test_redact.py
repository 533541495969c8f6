import pytest

from kiro.redact import Secrets
from kiro.rules.snapshot import Check, Snapshot


@pytest.mark.parametrize("inside", ["", "\u200b", "\x1b", "\x7f", "\r"], ids=ascii)
def test_a_secret_is_hidden_though_a_character_that_pages_drop_splits_it(inside):
    secrets, split = Secrets(), f"ghp_1234{inside}5678"
    secrets.add("ghp_12345678")
    assert secrets.clean(f"a {split} b") == "a [secret] b"
    snapshot = Snapshot(state="open", head="a", title="Tab\tand\u200b", checks=(Check(split, "failed"),))
    hidden = secrets.hide_in(snapshot)
    assert (hidden.checks[0].name, hidden.title) == ("[secret]", snapshot.title)
