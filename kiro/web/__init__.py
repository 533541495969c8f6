"""The HTTP side: pages, the JSON API, the MCP route and hooks."""
