"""Slack, Discord and Webex: messages in, the outbox out. A channel is imported only when it is configured."""
