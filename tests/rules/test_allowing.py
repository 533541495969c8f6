import pytest

from kiro.rules.allowing import rule_for


def key(command):
    return rule_for("execute", command, command).key


@pytest.mark.parametrize("other", ["git push origin HEAD:feature", "git  'push' -u origin"])
def test_plain_commands_share_the_rule_of_their_program_and_subcommand(other):
    assert key(other) == key("git push")


@pytest.mark.parametrize(
    "other",
    [
        "git pull",
        "git push; rm x",
        "git push && rm x",
        "git push\nrm x",
        "git push $(rm x)",
        "git push `rm x`",
        "git push > file",
        "git push 'open",
        "X=1 git push",
        "./git push",
    ],
)
def test_anything_else_does_not(other):
    assert key(other) != key("git push")


@pytest.mark.parametrize("start", ["sudo rm", "bash script", "git -c", "rm build", "python3 script", "pytest"])
def test_a_command_with_no_subcommand_is_allowed_only_exactly(start):
    assert key(f"{start} a/1") != key(f"{start} a/2")


@pytest.mark.parametrize(
    ("allowed", "other"),
    [("gh pr view 7", "gh pr merge 7"), ("uv run pytest", "uv run curl"), ("gh api user", "gh api user -X DELETE")],
)
def test_a_rule_does_not_cover_another_verb_or_program(allowed, other):
    assert key(allowed) != key(other)
    assert key("gh pr view 7") == key("gh pr view 8 --comments")


def test_always_is_not_offered_for_unknown_input():
    assert rule_for("other", "", "") is None
