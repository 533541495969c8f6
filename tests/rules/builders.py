from copy import deepcopy
from typing import NamedTuple

import pytest
from msgspec import structs

from kiro.arguments import DEFAULT_INSTRUCTIONS
from kiro.rules.effects import KeepSnapshot, Log
from kiro.rules.events import Event
from kiro.rules.lifecycle import Facts
from kiro.rules.specs import MonitorSpec, Target

SPEC = MonitorSpec(
    target=Target("github", "github.com", "acme/widgets", 1, "https://github.com/acme/widgets/pull/1"),
    objective="review_ready",
    interval_secs=None,
    max_runtime_secs=14_400,
    max_agent_turns=8,
    max_tokens=250_000,
    max_provider_errors=3,
    wake_instructions=DEFAULT_INSTRUCTIONS,
    ignore_checks=(),
)
NOW = 100_000


class Row(NamedTuple):
    """One event at NOW. `before` and `after` name fields of the state, and `effects` all but the timeline's lines."""

    before: dict
    event: Event
    after: dict
    effects: list
    facts: dict = {}


def table(rows):
    return pytest.mark.parametrize("row", rows.values(), ids=rows)


def check_row(apply, usual, row):
    """An expected effect is a value, or just its class."""
    before = structs.replace(usual, **row.before)
    untouched = deepcopy(before)
    after, effects = apply(before, row.event, NOW, Facts(**row.facts))
    assert {name: getattr(after, name) for name in row.after} == row.after
    effects = [effect for effect in effects if not isinstance(effect, Log | KeepSnapshot)]
    assert len(effects) == len(row.effects), effects
    for effect, expected in zip(effects, row.effects, strict=True):
        assert expected in (effect, type(effect)), effects
    assert before == untouched
