"""Durable chats with an agent: the turn queue, approvals, notices and the outbox."""
