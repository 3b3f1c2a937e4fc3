"""Builds a Strands agent around the conversation's messages, and runs it for a turn."""

import base64
from collections.abc import Mapping
from functools import partial
from typing import Any

from strands import Agent
from strands.agent.conversation_manager.compression.context_compression import generate_summary
from strands.middleware import ExecuteToolStage, InvokeModelStage
from strands.models import Model
from strands.types.content import Message
from strands.types.exceptions import MaxTokensReachedException

from pinfold_worker.adapters import TurnContext, TurnFailed, builtin
from pinfold_worker.adapters.calls import Calls, Result
from pinfold_worker.adapters.gateway import gateway_client
from pinfold_worker.adapters.history import History
from pinfold_worker.adapters.rehearsal import rehearse
from pinfold_worker.adapters.replies import SUMMARISED, Overflow, Replies, causes
from pinfold_worker.adapters.strands import models
from pinfold_worker.adapters.strands.stages import Stages, tool_result
from pinfold_worker.inputs import Attachment


class Strands:
    state_formats = ("strands/1",)

    _context: TurnContext

    def __init__(self) -> None:
        self._history = History({})
        self._http = gateway_client(lambda: self._context.lease.token)
        self._model: tuple[object, Model] | None = None

    async def warm(self) -> None:
        await rehearse(self)

    def restore(self, state_format: str, state: Mapping[str, bytes]) -> None:
        self._history = History(state)

    def save(self) -> Mapping[str, bytes | None]:
        return self._history.save()

    async def run(self, context: TurnContext) -> str:
        context.refuse_options()
        self._context = context
        replies, calls, messages = Replies(context), Calls(context, self._history), self._history.messages
        agent = self._agent(context, Stages(replies, calls, await calls.offered()))
        if context.turn.resume:
            messages[-1] = _with_results(messages[-1], await calls.resume())
        else:
            blocks = [{"text": context.prompt}, *map(_block, context.inputs.attachments)]
            messages.append({"role": "user", "content": blocks})
        while not context.tools.waiting and messages[-1]["role"] == "user":
            try:
                await agent.invoke_async()
            except MaxTokensReachedException:
                break  # The reply so far is in the history, and the user has been warned.
            except Exception as error:
                match next((cause for cause in causes(error) if isinstance(cause, Overflow | TurnFailed)), None):
                    case Overflow():
                        await _summarise(messages, agent.model, replies)
                        await context.emit(SUMMARISED)
                    case cause:
                        raise cause or error from None
        return "".join(block.get("text", "") for block in messages[-1]["content"])

    def _agent(self, context: TurnContext, stages: Stages) -> Agent:
        recipe = context.turn.model, context.model_url
        if self._model is None or self._model[0] != recipe:
            self._model = recipe, models.model(*recipe, self._http)
        agent = Agent(
            # Without a model of its own, the SDK would make one for Bedrock and look for AWS credentials.
            self._model[1],
            self._history.messages,
            system_prompt=builtin.instructions(context) or None,
            callback_handler=None,
            context_manager=False,  # By default, all but the last 40 messages are dropped without a word.
            retry_strategy=None,
        )
        agent.add_middleware(InvokeModelStage, stages.model)
        agent.add_middleware(ExecuteToolStage, stages.tool)
        return agent


def _block(attachment: Attachment) -> dict[str, Any]:
    if attachment.media_type == "text/plain":
        return {"text": attachment.content}
    kind, _, format_ = attachment.media_type.partition("/")
    inline = {"format": format_, "source": {"bytes": base64.b64decode(attachment.content)}}
    return {"image": inline} if kind == "image" else {"document": {**inline, "name": attachment.name}}


def _with_results(message: Message, results: Mapping[str, Result]) -> Message:
    def settled(block: Any) -> Any:
        old = block["toolResult"]
        new = results.get(old["content"][0]["text"])
        return {"toolResult": tool_result(old["toolUseId"], new)} if new else block

    return {**message, "content": [settled(block) for block in message["content"]]}


async def _summarise(messages: list[Message], model: Model, replies: Replies) -> None:
    """Put a summary in the place of the older half, or of as much as the model can read. It ends before a reply."""
    cuts = [index for index, message in enumerate(messages) if message["role"] == "assistant" and index > 1]
    while cuts:
        cut = cuts[len(cuts) // 2]
        try:
            messages[:cut] = [await replies.retrying(partial(generate_summary, messages[:cut], model))]
            return
        except Overflow:
            del cuts[len(cuts) // 2 :]
    raise TurnFailed("ModelError", "The conversation is too long for the model, and cannot be summarised")
