import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from kiro.channels.splitting import MAX_PARTS, split, split_verbatim

limits = st.integers(100, 300)
sizes = st.sampled_from([len, lambda text: len(text.encode())])
pieces = ["a", "word", "é", "🙂", "&", "<", " ", "   ", "\n", "\n\n", "`", "```", "\n```\n", "\n````py\n", "x" * 90]
anything = st.lists(st.sampled_from(pieces), max_size=80).map("".join)
lines = st.lists(st.text("abc &", min_size=1, max_size=40).map(lambda line: f"w{line}"), min_size=1, max_size=8)
blocks = st.lists(st.tuples(st.sampled_from(["", "```", "````", "~~~"]), lines), max_size=5)


def ink(text):
    return re.sub(r"\s", "", text)


def code_in(markdown):
    return [token for token in MarkdownIt().parse(markdown) if token.type == "fence"]


@given(anything, limits, sizes)
def test_every_part_fits_and_says_something(text, limit, size):
    parts = split(text, limit, html.escape, size)

    assert all(part.strip() and size(part) <= limit for part in parts)
    assert not any(re.search(r"&(?!amp;|lt;)", part) for part in parts)
    assert len(parts) <= MAX_PARTS + 1


@given(anything.map(lambda text: text.replace("`", "")), limits)
def test_prose_loses_nothing_but_spaces_at_the_cuts(text, limit):
    parts = split(text, limit)
    assert len(parts) > MAX_PARTS or ink("".join(parts)) == ink(text)


@given(blocks, st.integers(200, 300))
def test_code_stays_code_of_its_language_and_prose_stays_prose(blocks, limit):
    text = "\n\n".join("\n".join([f"{fence}py", *lines, fence] if fence else lines) for fence, lines in blocks)

    code = [block for part in split(text, limit) for block in code_in(part)]

    assert all(block.info == "py" and block.content for block in code)
    assert ink("".join(block.content for block in code)) == ink("".join(block.content for block in code_in(text)))


@given(anything, limits, sizes)
def test_verbatim_parts_add_up_to_the_text(text, limit, size):
    parts = split_verbatim(text, limit, html.escape, size)

    assert all(size(part) <= limit for part in parts)
    assert len(parts) > MAX_PARTS or "".join(map(html.unescape, parts)) == text


def test_a_short_text_is_left_as_it_is():
    text = "See:\n````md\n```py\nx\n```\n````\nand ```inline``` too."
    assert split(text, len(text)) == [text]


def test_a_cut_prefers_a_paragraph_then_a_line_then_a_word():
    assert split("aaaaaa\n\nb\nc dddd", 12) == ["aaaaaa", "b\nc dddd"]
    assert split("aaaaaa\nb c dddd", 12) == ["aaaaaa", "b c dddd"]
    assert split("aaaaaa bbbbbbb", 12) == ["aaaaaa", "bbbbbbb"]


def test_a_fence_inside_a_longer_fence_does_not_end_the_block():
    parts = split("````md\n" + "```\nline\n" * 21 + "````", 100)
    assert all(part.startswith("````md\n") and part.endswith("\n````") for part in parts)


@pytest.mark.parametrize("cut", [split, split_verbatim])
@pytest.mark.parametrize("unit", ["x", "`", "word ", "```\na"])
def test_an_endless_text_ends_with_a_pointer_to_the_dashboard(cut, unit):
    parts = cut(unit * 500_000, 2000)
    assert len(parts) == MAX_PARTS + 1
    assert "dashboard" in parts[-1]


def test_a_limit_too_small_for_one_character_is_an_error():
    with pytest.raises(ValueError, match="no room"):
        split("&&", 3, html.escape)
