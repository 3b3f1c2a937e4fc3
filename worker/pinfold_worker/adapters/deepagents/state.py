"""A checkpoint saver that holds only the latest checkpoint, and stores each message once.

The SDK's own message channel is a chain of deltas with a full copy every 50 steps, so its latest checkpoint alone
restores no messages. `WholeHistory` keeps the whole list in each checkpoint, and `save` finds the differences.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Required

from langchain.agents import AgentState
from langchain_core.messages import AnyMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_id,
)
from langgraph.graph.message import add_messages

from pinfold_worker.adapters.history import list_changes

STATE_FORMAT = "deepagents/1"
THREAD = {"thread_id": "conversation", "checkpoint_ns": ""}


class WholeHistory(AgentState[Any]):
    messages: Required[Annotated[list[AnyMessage], add_messages]]


class LatestCheckpoint(BaseCheckpointSaver[int]):
    def __init__(self) -> None:
        super().__init__()
        self.restore({})

    def restore(self, state: Mapping[str, bytes]) -> None:
        values = {name: self._decode(data) for name, data in sorted(state.items())}
        self._saved_messages = [value for name, value in values.items() if name.startswith("message/")]
        self._saved_rest = {name: data for name, data in state.items() if not name.startswith("message/")}
        self._latest: CheckpointTuple | None = None
        if state:
            checkpoint, metadata, writes, count = values["checkpoint"]
            if count != len(self._saved_messages):
                raise ValueError("messages are missing")
            channels = {name.partition("/")[2]: value for name, value in values.items() if name.startswith("channel/")}
            checkpoint["channel_values"] = {**channels, "messages": list(self._saved_messages)}
            self._hold(checkpoint, metadata, [tuple(write) for write in writes])

    @property
    def messages(self) -> list[AnyMessage]:
        return list(self._latest.checkpoint["channel_values"]["messages"]) if self._latest else []

    @property
    def summary(self) -> object:
        """Changes whenever the SDK puts a summary in the place of earlier messages."""
        return self._latest.checkpoint["channel_values"].get("_summarization_event") if self._latest else None

    def save(self) -> dict[str, bytes | None]:
        assert self._latest
        channels = dict(self._latest.checkpoint["channel_values"])
        messages, before = list(channels.pop("messages")), self._saved_messages
        head = {**self._latest.checkpoint, "channel_values": {}}
        rest = {f"channel/{name}": self._encode(value) for name, value in channels.items()}
        rest["checkpoint"] = self._encode([head, self._latest.metadata, self._latest.pending_writes, len(messages)])
        changed: dict[str, bytes | None] = dict.fromkeys(self._saved_rest.keys() - rest.keys())
        changed |= {name: data for name, data in rest.items() if data != self._saved_rest.get(name)}
        changed |= list_changes(before, messages, self._encode)
        self._saved_messages, self._saved_rest = messages, rest
        return changed

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._latest

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return self._hold(checkpoint, metadata, [])

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        latest = self._latest
        if latest and latest.pending_writes is not None and get_checkpoint_id(config) == latest.checkpoint["id"]:
            latest.pending_writes.extend((task_id, channel, value) for channel, value in writes)

    def _hold(self, checkpoint: Checkpoint, metadata: CheckpointMetadata, writes: list[Any]) -> RunnableConfig:
        config: RunnableConfig = {"configurable": {**THREAD, "checkpoint_id": checkpoint["id"]}}
        self._latest = CheckpointTuple(config, checkpoint, metadata, None, writes)
        return config

    def _encode(self, value: object) -> bytes:
        kind, data = self.serde.dumps_typed(value)
        return kind.encode() + b" " + data

    def _decode(self, stored: bytes) -> Any:
        kind, _, data = stored.partition(b" ")
        return self.serde.loads_typed((kind.decode(), data))
