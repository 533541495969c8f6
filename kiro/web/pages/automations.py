"""Arming, changing and stopping from the goal control, and a record's own page."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from kiro.arguments import LoopArguments, UpdateArguments, WatchArguments
from kiro.automations import drafts
from kiro.errors import NotFound
from kiro.store.automations import Automation, Event
from kiro.store.conversations import Conversation
from kiro.web.context import gateway
from kiro.web.pages import forms
from kiro.web.pages.cards import cards
from kiro.web.pages.live import Page, live, paged

routes = Blueprint("automations", __name__)

_EVENTS = 25


def fetch(automation_id: int) -> Automation:
    if automation := Automation.first("id = ?", automation_id):
        return automation
    raise NotFound(f"There is no record {automation_id}.")


@routes.post("/conversations/<id:conversation_id>/loop")
def arm_loop(conversation_id: int) -> ResponseReturnValue:
    gateway().arming.arm(conversation_id, drafts.loop_spec(forms.read(LoopArguments), gateway().settings))
    return forms.done()


@routes.post("/conversations/<id:conversation_id>/monitor")
def arm_monitor(conversation_id: int) -> ResponseReturnValue:
    gateway().arming.arm(conversation_id, drafts.monitor_spec(forms.read(WatchArguments), gateway().settings))
    return forms.done()


@routes.post("/conversations/<id:conversation_id>/automation")
def update(conversation_id: int) -> ResponseReturnValue:
    gateway().controls.update(conversation_id, forms.read(UpdateArguments))
    return forms.done("Saved.")


@routes.post("/records/<id:automation_id>")
def act(automation_id: int) -> ResponseReturnValue:
    conversation_id = fetch(automation_id).conversation_id
    latest = gateway().controls.act(conversation_id, request.form.get("do", ""), automation_id)
    if latest.id != automation_id and (request.referrer or "").partition("?")[0].endswith(request.path):
        return forms.go_to(f"/conversations/{conversation_id}")  # a restart leaves the record's own page behind
    return forms.done()


@routes.get("/records/<id:automation_id>")
@live
def show(automation_id: int) -> Page:
    [card] = cards([fetch(automation_id)], with_checks=True)
    context = {
        "card": card,
        "conversation": Conversation.fetch(card.record.conversation_id),
        "found": paged(_EVENTS, Event.find, "automation_id = ? ORDER BY id DESC", automation_id),
    }
    return Page("record/page.html", card.record.label, ("record/record",), context)
