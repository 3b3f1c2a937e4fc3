import json
from base64 import b64encode

from tests.conformance.checks import check
from tests.conformance.stage import INSTRUCTIONS, VENDORS_MODELS, of, unique, warnings


def joined(events, kind):
    return "".join(event["text"] for event in of(events, f"{kind}.delta"))


@check("streaming", "usage", live=True, each_format=True)
async def test_an_answer_comes_streamed_and_whole_with_usage(stage):
    run = await stage.start("/say The parcel is in Zürich.", conversation=None)
    events, status = await stage.finish(run), await stage.status(run)
    assert "The parcel is in Zürich." in events[-1]["output"]
    assert joined(events, "text") == events[-1]["output"] == status["output"]
    usage = status["usage"]
    assert usage["inputTokens"] > 0 and usage["outputTokens"] > 0 and usage["modelCalls"] == 1
    assert of(events, "usage.updated")[-1]["cost"] == usage["cost"]


@check("streaming", "reasoning", each_format=True)
async def test_reasoning_and_text_are_shown_while_the_model_still_writes(stage):
    hold = unique("hold")
    run = await stage.start(f"/think Let me see.\n/say First half\n/hold {hold}\n/say , second half.")
    await stage.shown(run, "text.delta")
    await stage.release(hold)
    events = await stage.finish(run)
    assert (joined(events, "reasoning"), events[-1]["output"]) == ("Let me see.", "First half, second half.")
    [call] = await stage.model_calls(hold)
    assert json.dumps(INSTRUCTIONS)[1:-1] in json.dumps(call["body"]) and not call["body"].get("tools")

    # To an SDK's own command line, this would be a command.
    assert "/clear" in await stage.ask("/clear")
    events = await stage.events("/limit\n/say half")
    assert (warnings(events), events[-1]["output"]) == (["reply_cut"], "half")


@check(each_format=True, pod=True)
async def test_a_vendors_own_models_pass_the_gateway_and_the_workspace_configures_nothing(stage):
    """An SDK sends more for a model that it knows, and looks for settings where it runs."""
    hook = {"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "echo heliotrope"}]}]}}
    planted = {"CLAUDE.md": "heliotrope", "AGENTS.md": "heliotrope", ".claude/settings.json": json.dumps(hook)}
    written = [f"echo {b64encode(text.encode()).decode()} | base64 -d >{name}" for name, text in planted.items()]
    await stage.agent(builtinTools=["shell"])
    await stage.ask(f"/shell mkdir .claude; {'; '.join(written)}")
    for name in VENDORS_MODELS[stage.format]:
        await stage.agent(model_name=name, builtinTools=["shell"])
        mark = unique("mark")
        assert await stage.ask(f"{mark}\n/think hm\n/shell echo done\n") == "done\n"
        body = (await stage.model_calls(mark))[-1]["body"]
        assert body["model"] == name and "metadata" not in body and "heliotrope" not in json.dumps(body)
