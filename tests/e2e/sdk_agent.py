"""An agent written on the official ACP SDK, which checks every message of ours against the protocol's schema."""

import asyncio

import acp
from acp import schema


class SdkAgent:
    def on_connect(self, client):
        self.client = client
        self.cancelled = asyncio.Event()

    async def initialize(self, protocol_version, **_):
        abilities = schema.AgentCapabilities(load_session=True, mcp_capabilities=schema.McpCapabilities(http=True))
        return schema.InitializeResponse(protocol_version=protocol_version, agent_capabilities=abilities)

    async def new_session(self, cwd, mcp_servers, **_):
        [self.server] = mcp_servers
        return schema.NewSessionResponse(session_id="sdk-session")

    async def load_session(self, cwd, session_id, mcp_servers, **_):
        [self.server] = mcp_servers
        await self.say(session_id, "A replay.")
        return schema.LoadSessionResponse()

    async def set_session_mode(self, mode_id, session_id, **_):
        self.mode = mode_id
        return schema.SetSessionModeResponse()

    async def cancel(self, session_id, **_):
        self.cancelled.set()

    async def say(self, session_id, text):
        content = schema.TextContentBlock(type="text", text=text)
        update = schema.AgentMessageChunk(session_update="agent_message_chunk", content=content)
        await self.client.session_update(session_id=session_id, update=update)

    async def prompt(self, prompt, session_id, **_):
        if prompt[0].text == "describe":
            await self.say(session_id, f"{self.mode} {self.server.url} {self.server.headers[0].value}")
            return schema.PromptResponse(stop_reason="end_turn")
        call = schema.ToolCallUpdate(tool_call_id="1", kind="execute", raw_input={"command": prompt[0].text})
        kinds = ("allow_always", "allow_once", "reject_once")
        options = [schema.PermissionOption(option_id=kind, name=kind, kind=kind) for kind in kinds]
        reply = await self.client.request_permission(session_id=session_id, tool_call=call, options=options)
        if reply.outcome.outcome == "cancelled":
            await self.cancelled.wait()
            return schema.PromptResponse(stop_reason="cancelled")
        await self.say(session_id, reply.outcome.option_id)
        return schema.PromptResponse(stop_reason="end_turn")


if __name__ == "__main__":
    asyncio.run(acp.run_agent(SdkAgent()))
