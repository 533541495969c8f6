"""Files sent to the bot. They are not read, and the sender should know."""

from kiro.channels.inbox import Inbox, Incoming
from kiro.store.database import db


def decline_files(inbox: Inbox, message: Incoming) -> None:
    with db.write():
        if inbox.first_sight(f"files of {message.key}") and inbox.admits(message.user):
            inbox.tell(message.address, "Attachments are not read. Paste the text, or give a path or an address.")
