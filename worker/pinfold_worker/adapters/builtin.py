"""The built-in tools that a turn is granted, and its skills, for an SDK that takes tools as JSON Schemas."""

import asyncio
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from pinfold_worker.adapters import TurnContext, files, shell
from pinfold_worker.tools import BrokeredTool


class _Shell(msgspec.Struct, forbid_unknown_fields=True):
    __doc__ = shell.DESCRIPTION

    command: str


def granted(context: TurnContext) -> list[BrokeredTool]:
    names = ["shell"] if "shell" in context.turn.builtin_tools else []
    if "files" in context.turn.builtin_tools:
        names += files.TOOLS
    elif context.inputs.skills:
        names.append("read_file")
    return [_declared(name) for name in names]


@cache
def _declared(name: str) -> BrokeredTool:
    [schema] = msgspec.json.schema(files.TOOLS.get(name, _Shell))["$defs"].values()
    del schema["title"]
    return BrokeredTool(name, schema.pop("description"), schema)


async def run(context: TurnContext, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
    """The result of a granted tool, and whether it failed."""
    try:
        if name == "shell":
            return await shell.run_shell(msgspec.convert(arguments, _Shell).command, context.workspace)
        tool = msgspec.convert(arguments, files.TOOLS[name], strict=False)
        return await asyncio.to_thread(tool.run, _root(context, tool)), False
    except (OSError, ValueError, msgspec.ValidationError) as error:
        return f"Error: {error}", True


def _root(context: TurnContext, tool: files.FileTool) -> Path:
    """Skills can be read, and not changed. Without the grant, nothing else can be read."""
    skills = context.inputs.skills
    if skills and isinstance(tool, files.ReadFile):
        only_skills = "files" not in context.turn.builtin_tools
        return skills if only_skills or Path(tool.file_path).is_relative_to(skills) else context.workspace
    return context.workspace


def instructions(context: TurnContext) -> str:
    """The Agent's own, and the front matter of each skill. The engine has checked that each has one."""
    if not (skills := context.inputs.skills):
        return context.turn.instructions
    heading = "# Skills\n\nWhen a task fits one of these skills, read its file with read_file first, and follow it."
    listed = [f"## {file}\n{_front_matter(file)}" for file in sorted(skills.glob("*/SKILL.md"))]
    return "\n\n".join([context.turn.instructions, heading, *listed]).lstrip()


def _front_matter(file: Path) -> str:
    return file.read_text("utf-8-sig").removeprefix("---").partition("\n---")[0].strip()
