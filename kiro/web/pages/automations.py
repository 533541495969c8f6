"""Arming, changing and stopping from the goal control, and a record's own page."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from kiro.arguments import LoopArguments, UpdateArguments, WatchArguments
from kiro.automations import drafts
from kiro.store.conversations import Conversation
from kiro.store.history import TimelineEntry
from kiro.store.records import Record
from kiro.web.context import gateway
from kiro.web.pages import forms
from kiro.web.pages.cards import cards
from kiro.web.pages.live import Page, live, paged

routes = Blueprint("automations", __name__)

_EVENTS = 25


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


@routes.post("/records/<id:record_id>")
def act(record_id: int) -> ResponseReturnValue:
    conversation_id = Record.fetch(record_id).conversation_id
    latest = gateway().controls.act(conversation_id, request.form.get("do", ""), record_id)
    if latest.id != record_id and (request.referrer or "").partition("?")[0].endswith(request.path):
        return forms.go_to(f"/conversations/{conversation_id}")  # a restart leaves the record's own page behind
    return forms.done()


@routes.get("/records/<id:record_id>")
@live
def show(record_id: int) -> Page:
    [card] = cards([Record.fetch(record_id)], with_checks=True)
    context = {
        "card": card,
        "conversation": Conversation.fetch(card.record.conversation_id),
        "found": paged(_EVENTS, TimelineEntry.newest, record_id),
    }
    return Page("record/page.html", card.record.label, ("record/record",), context)
