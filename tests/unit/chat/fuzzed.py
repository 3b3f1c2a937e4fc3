import asyncio

from pinfold.server import events
from tests.fuzzing import fuzz


async def fuzz_stage(stage, directory, monkeypatch, *options):
    """Beside a run that waits for answers. No stream or wait is followed, or it would never end."""
    result = await stage.invoke("form save", conversation="c")
    stage.playing = False
    real = events.updates
    for module in ("events", "chat.turns", "chat.results", "agui.routes"):
        monkeypatch.setattr(f"pinfold.server.{module}.updates", lambda *given: real(*given[:-1], 0))
    pinned = {"namespace": "team", "agent": "helper", "path.name": result["run"]}
    pinned |= {"interrupt": result["interrupts"][0]["id"]}
    await asyncio.to_thread(fuzz, stage.engine.url, directory, pinned, "--header=X-Pinfold-Ticket: nonce", *options)
    assert len(stage.written.specs("agentruns")) > 1, "no request got past validation"
