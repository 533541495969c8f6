"""The overview: every automation, with what needs the person first."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from kiro.arguments import PullRequestArguments
from kiro.errors import Invalid, Refused
from kiro.rules.text import count
from kiro.store.automations import Automation
from kiro.store.base import marks
from kiro.store.conversations import Approval, Conversation
from kiro.store.database import db
from kiro.web.context import gateway
from kiro.web.pages import forms
from kiro.web.pages.automations import fetch
from kiro.web.pages.cards import cards
from kiro.web.pages.conversations import agent_choices
from kiro.web.pages.live import Page, live, paged

routes = Blueprint("overview", __name__)

_LISTED = 15
_APPROVALS = 3

_NEEDY = """id IN (SELECT id FROM automation WHERE need != ''
UNION ALL SELECT unseen_ending FROM conversation WHERE unseen_ending IS NOT NULL)"""
_GROUP = f"CASE WHEN {_NEEDY} THEN 'needs' WHEN state = 'ended' THEN 'ended' ELSE 'live' END"
_FILTERS = {"": "1", "needs": _NEEDY, "live": "state != 'ended'", "ended": "state = 'ended'"}
_TOTALS = """
SELECT count(*), total(state != 'ended'), total(probes),
  (SELECT count(*) FROM turn WHERE automation_id IS NOT NULL AND result IS NOT 'undelivered')
FROM automation
"""


@routes.get("/")
@live
def show() -> Page:
    chosen = request.args.get("show", "") if request.args.get("show") in _FILTERS else ""
    words, conversation_id = request.args.get("q", "").strip(), forms.number("conversation")
    conditions: dict[str, object] = {}
    if words:
        conditions["instr(lower(label || ' ' || title || ' ' || coalesce(target, '')), lower(?))"] = words
    if conversation_id:
        conditions["conversation_id = ?"] = conversation_id
    group = "'needs'" if chosen == "needs" else _GROUP  # or the same list would be gathered twice
    found = paged(
        _LISTED,
        db.rows,
        f"SELECT id, {group} AS part FROM automation WHERE {' AND '.join([_FILTERS[chosen], *conditions])} "
        "ORDER BY part DESC, id DESC",
        *conditions.values(),
    )
    groups = dict(found.rows)
    listed = cards(Automation.find(f"id IN ({marks(list(groups))}) ORDER BY id DESC", *groups))
    asking = chosen in ("", "needs") and not conditions and found.number == 1
    approvals = Approval.find("state = 'open' ORDER BY +id") if asking else []
    totals = dict(zip(("all", "live", "probes", "turns"), map(int, db.rows(_TOTALS)[0]), strict=True))
    context = {
        "found": found,
        "groups": {name: [card for card in listed if groups[card.record.id] == name] for name in _FILTERS if name},
        "approvals": [(one, Conversation.fetch(one.conversation_id)) for one in approvals[:_APPROVALS]],
        "more_approvals": len(approvals[_APPROVALS:]),
        "totals": totals,
        "chosen": chosen,
        "words": words,
        "conversation_id": conversation_id,
        "settings": gateway().settings,
        **({} if forms.htmx else agent_choices()),
    }
    return Page("overview/page.html", "Overview", ("overview/totals", "overview/filters", "overview/rows"), context)


@routes.post("/watches")
def watch() -> ResponseReturnValue:
    armed = gateway().arming.watch_in_new_conversation(forms.read(PullRequestArguments))
    return forms.go_to(f"/conversations/{armed.automation.conversation_id}")


@routes.post("/records/restart")
def restart_several() -> ResponseReturnValue:
    chosen, refusals = _chosen(), []
    for automation in chosen:
        try:
            gateway().controls.act(automation.conversation_id, "restart", automation.id)
        except (Invalid, Refused) as error:
            refusals.append(f"{automation.label}: {error.message}")
    said = f"Restarted {count(len(chosen) - len(refusals), 'record')}."
    if refusals:
        raise Refused("not_all", " ".join([said, *refusals]))
    return forms.done(said)


@routes.post("/records/dismiss")
def dismiss() -> ResponseReturnValue:
    with db.write():
        for automation in _chosen():
            if Conversation.fetch(automation.conversation_id).unseen_ending == automation.id:
                gateway().conversations.mark_seen(automation.conversation_id)
    return forms.done()


def _chosen() -> list[Automation]:
    if chosen := forms.ids("record"):
        return [fetch(automation_id) for automation_id in dict.fromkeys(chosen)]
    raise Invalid("Select at least one ended record first.")
