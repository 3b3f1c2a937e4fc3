"""How the CLI is started: with none of its own tools, settings or traffic."""

import os
from pathlib import Path

from claude_agent_sdk import ClaudeAgentOptions

from pinfold_worker.adapters import TurnContext, builtin
from pinfold_worker.adapters.gateway import PLACEHOLDER_KEY
from pinfold_worker.protocol import MAX_BODY_BYTES

SERVER = "pinfold"
_NO_LIMIT = str(2**31 - 1)
_SWITCHED_OFF = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_AUTOUPDATER",
    "AWS_EC2_METADATA_DISABLED",
    "CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK",
    # The gateway forwards the plain API, for the one model that the Agent names.
    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS",
    "CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK",
    # Nothing in the workspace may add to the prompt.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS",
    "CLAUDE_CODE_DISABLE_BUNDLED_SKILLS",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS",
    "CLAUDE_AGENT_SDK_MCP_NO_PREFIX",
)
# The run's own timeout bounds a call, and the broker bounds a result and a description.
_UNBOUNDED = (
    "API_TIMEOUT_MS",
    "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS",
    "CLAUDE_STREAM_IDLE_TIMEOUT_MS",
    "MCP_TOOL_TIMEOUT",
    "CLAUDE_CODE_SDK_MCP_TOOL_IDLE_TIMEOUT",
    "MAX_MCP_OUTPUT_TOKENS",
    "CLAUDE_CODE_MAX_MCP_DESCRIPTION_LENGTH",
)


def environment(home: Path, url: str, max_output_tokens: int) -> dict[str, str]:
    return {
        **dict.fromkeys(os.environ, ""),  # The SDK passes on every variable that is not given here.
        **dict.fromkeys(_SWITCHED_OFF, "1"),
        **dict.fromkeys(_UNBOUNDED, _NO_LIMIT),
        **dict.fromkeys(("HOME", "CLAUDE_CONFIG_DIR", "TMPDIR", "CLAUDE_CODE_TMPDIR", "PATH"), str(home)),
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": PLACEHOLDER_KEY,
        "CLAUDE_CODE_ATTRIBUTION_HEADER": "0",
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(max_output_tokens),
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "ENABLE_TOOL_SEARCH": "false",
    }


def options(context: TurnContext, home: Path, url: str) -> ClaudeAgentOptions:
    # An Agent's instructions can be longer than a command's argument.
    (instructions := home / "instructions").write_text(builtin.instructions(context), "utf-8")
    return ClaudeAgentOptions(
        model=context.turn.model.name,
        system_prompt={"type": "file", "path": str(instructions)},
        cwd=context.workspace,
        env=environment(home, url, context.turn.model.max_output_tokens),
        tools=[],
        allowed_tools=[f"mcp__{SERVER}"],
        setting_sources=[],
        strict_mcp_config=True,
        verbatim_prompts=True,  # Or input that starts with a slash would be one of the CLI's commands.
        extra_args={"system-prompt-snapshot": "off"},  # Or a conversation would keep its first instructions.
        max_buffer_size=4 * MAX_BODY_BYTES,
    )
