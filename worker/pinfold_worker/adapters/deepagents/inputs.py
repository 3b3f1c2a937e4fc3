"""Input files and skills, as the SDK takes them."""

from typing import Any

from deepagents.middleware.skills import SkillsMiddleware
from langchain_core.messages import HumanMessage

from pinfold_worker.adapters import TurnContext
from pinfold_worker.adapters.deepagents.tools import skill_files
from pinfold_worker.inputs import Attachment


def message(context: TurnContext) -> HumanMessage:
    if attachments := context.inputs.attachments:
        return HumanMessage([{"type": "text", "text": context.prompt}, *map(_block, attachments)])
    return HumanMessage(context.prompt)


def _block(attachment: Attachment) -> dict[str, Any]:
    if attachment.media_type == "text/plain":
        return {"type": "text", "text": attachment.content}
    inline = {"base64": attachment.content, "mime_type": attachment.media_type}
    if attachment.media_type.startswith("image/"):
        return {"type": "image", **inline}
    return {"type": "file", **inline, "extras": {"filename": attachment.name}}


def skills_middleware(context: TurnContext) -> list[SkillsMiddleware[Any, Any]]:
    skills = context.inputs.skills
    return [SkillsMiddleware(backend=skill_files(skills), sources=[(str(skills), "Agent")])] if skills else []


def reload_skills(context: TurnContext) -> dict[str, None]:
    """Left alone, the SDK keeps to the skills that it first saw in a conversation."""
    return {"skills_metadata": None} if context.inputs.skills else {}
