"""The CLI's transcript, as the SDK mirrors it. It is the conversation's state."""

from collections.abc import Mapping
from typing import Any

from pinfold_worker.adapters.calls import Result
from pinfold_worker.adapters.history import History
from pinfold_worker.adapters.replies import mended

SESSION = "00000000-0000-4000-8000-000000000000"
"""A pod serves one conversation."""


class Transcript:
    """The SDK's SessionStore."""

    def __init__(self, history: History) -> None:
        self._entries = history.messages

    async def append(self, key: Mapping[str, str], entries: list[dict[str, Any]]) -> None:
        # What has no uuid is the CLI's own book-keeping. Its note that a hook stopped it would reach the model.
        self._entries += (
            mended(entry)
            for entry in entries
            if "uuid" in entry and entry.get("attachment", {}).get("type") != "hook_stopped_continuation"
        )

    async def load(self, key: Mapping[str, str]) -> list[dict[str, Any]]:
        return list(self._entries)

    def settle(self, results: Mapping[str, Result]) -> None:
        """Put each result in the place of its stand-in."""
        left = dict(results)
        for index, entry in reversed(list(enumerate(self._entries))):
            match entry:
                case {"type": "user", "message": {"content": [{"type": "tool_result"} as block]}}:
                    if stand_in := next((text for text in left if text in str(block["content"])), None):
                        text, failed = left.pop(stand_in)
                        message = {"role": "user", "content": [block | {"content": text, "is_error": failed}]}
                        self._entries[index] = entry | {"message": message, "toolUseResult": None}
            if not left:
                return
        raise LookupError("a held call is not in the transcript")
