"""The benchmark's agent on the bare Claude Agent SDK, with one CLI for each conversation."""

from collections.abc import AsyncIterator, Callable

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, StreamEvent


async def build(url: str, key: str, instructions: str) -> Callable[[str], AsyncIterator[object]]:
    environment = {
        "ANTHROPIC_BASE_URL": url.removesuffix("/v1"),
        "ANTHROPIC_API_KEY": key,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        **dict.fromkeys(("HOME", "TMPDIR", "CLAUDE_CODE_TMPDIR"), "/tmp"),
    }
    options = ClaudeAgentOptions(
        model="scripted",
        system_prompt=instructions,
        cwd="/workspace",
        env=environment,
        tools=["Bash", "Read", "Write", "Edit", "Glob", "Grep"],
        setting_sources=[],
        verbatim_prompts=True,
        include_partial_messages=True,
        stderr=lambda _: None,
    )
    await (client := ClaudeSDKClient(options)).connect()

    async def talk(prompt: str) -> AsyncIterator[object]:
        await client.query(prompt)
        async for message in client.receive_response():
            if isinstance(message, StreamEvent) and message.event.get("delta", {}).get("text"):
                yield message

    return talk
