"""Slack: threads and DMs, over Socket Mode or the signed Events API."""

from kiro.channels.slack.channel import Slack

CHANNEL = Slack
