"""A person at the far end of the Discord or the Webex bridge."""

from kiro.store.database import db
from tests.harness import Chat, until


class Person:
    def __init__(self, app, service):
        self.app, self.service = app, service
        self.wait_for_connection()

    @property
    def status(self):
        return next(one for one in self.app.gateway.hub.statuses() if one.name == self.service.name)

    @property
    def chat(self):
        return Chat(self.app, db.rows("SELECT max(id) FROM conversation WHERE channel = ?", self.service.name)[0][0])

    def wait_for_connection(self):
        until(lambda: self.status.connected, "the channel to connect")
        self.app.settle()

    def restart(self, **settings):
        self.app.restart(**{self.service.name: settings})
        self.wait_for_connection()

    def say(self, text, **fields):
        """Returns once the app has taken the message and settled."""
        message = self.service.say(text, **fields)
        self.poll()
        key = f"{self.service.name} {message['id']}"
        until(lambda: db.rows("SELECT 1 FROM received WHERE key = ?", key), "the message to be taken")
        self.app.settle()
        return message

    def poll(self):
        if self.service.name == "webex":
            self.app.gateway.hub.catch_up()
            self.app.settle()

    def hears(self, words):
        """The latest post that holds these words."""

        def found():
            return [post for post, text in zip(self.service.posts, self.service.texts, strict=False) if words in text]

        post = until(found, f"a message with {words!r}")[-1]
        self.app.settle()
        return post

    def wait_out(self, secs):
        self.app.advance(secs)
        self.app.sweep()


def strangers():
    return [user for (user,) in db.rows("SELECT user_id FROM stranger")]
