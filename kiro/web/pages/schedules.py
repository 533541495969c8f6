"""The schedules: their list, and the form for one."""

from flask import Blueprint
from flask.typing import ResponseReturnValue

from kiro.arguments import ScheduleArguments
from kiro.automations.schedules import fetch
from kiro.store.conversations import Schedule
from kiro.web.context import gateway
from kiro.web.pages import forms
from kiro.web.pages.conversations import agent_choices
from kiro.web.pages.live import Page, live, paged

routes = Blueprint("schedules", __name__, url_prefix="/schedules")

_LISTED = 20


@routes.get("")
@live
def listing() -> Page:
    found = paged(_LISTED, Schedule.newest)
    return Page("schedules/page.html", "Schedules", ("schedules/schedules",), {"found": found})


@routes.get("/new")
@routes.get("/<id:schedule_id>")
@live
def edit(schedule_id: int | None = None) -> Page:
    schedule = None if schedule_id is None else fetch(schedule_id)
    title = "Edit schedule" if schedule else "New schedule"
    return Page("schedules/form.html", title, (), {"schedule": schedule, **agent_choices()})


@routes.post("/new")
@routes.post("/<id:schedule_id>")
def save(schedule_id: int | None = None) -> ResponseReturnValue:
    gateway().schedules.save(forms.read(ScheduleArguments), schedule_id)
    return forms.go_to("/schedules")


@routes.post("/<id:schedule_id>/<any(pause, resume):action>")
def set_paused(schedule_id: int, action: str) -> ResponseReturnValue:
    gateway().schedules.set_paused(schedule_id, action == "pause")
    return forms.done()


@routes.post("/<id:schedule_id>/run")
def run_now(schedule_id: int) -> ResponseReturnValue:
    return forms.go_to(f"/conversations/{gateway().schedules.run_now(schedule_id).id}")


@routes.post("/<id:schedule_id>/delete")
def delete(schedule_id: int) -> ResponseReturnValue:
    gateway().schedules.delete(schedule_id)
    return forms.done("The schedule is deleted.")
