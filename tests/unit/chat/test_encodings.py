"""The frozen streams and OpenAPI document. UPDATE_GOLDEN=1 rewrites the streams, and `make openapi` the document."""

import asyncio
import os
from pathlib import Path
from typing import get_args

import pytest
from ag_ui.core import Event
from pydantic import TypeAdapter

from hack.paths import ROOT
from pinfold.api.progress import Progress
from pinfold.store import events as log
from pinfold.store import runs
from pinfold_worker import events
from tests.unit.chat.logs import FORGERY, LOGS
from tests.unit.chat.stage import frames
from tests.unit.client.waiting import until

PATHS = {"pinfold": "/runs/golden/events?follow=false", "ag-ui": "/runs/golden/ag-ui"}
AG_UI = TypeAdapter(Event)


def test_the_logs_have_every_type_of_event():
    assert {events.RunStarted} | {type(one) for script in LOGS.values() for one in script} == set(
        get_args(events.Event)
    )


@pytest.mark.parametrize("name", LOGS)
async def test_golden_streams(stage, name):
    uid = await stage.logged(LOGS[name])
    for encoding, path in PATHS.items():
        text = (await stage.http.get(path)).text.replace(uid, "UID")
        golden = Path(__file__).with_name("golden") / f"{name}.{encoding}.sse"
        if os.environ.get("UPDATE_GOLDEN"):
            golden.write_text(text)
        assert text == golden.read_text()
    for frame in frames(text):
        AG_UI.validate_python(frame["data"])


@pytest.mark.parametrize("encoding", PATHS)
async def test_a_stream_goes_on_from_any_frame_and_no_text_forges_one(stage, encoding):
    await stage.logged(LOGS["succeeded"])

    async def numbered(**headers):
        return [one for one in frames((await stage.http.get(PATHS[encoding], headers=headers)).text) if "id" in one]

    whole = await numbered()
    assert len({one["id"] for one in whole}) == len(whole) and "99" not in {one["id"] for one in whole}
    assert [one["data"].get("text") or one["data"].get("delta") for one in whole].count(FORGERY) == 1
    for place, last in enumerate(whole[:-1], 1):
        assert await numbered(**{"Last-Event-ID": last["id"]}) == whole[place:]


@pytest.mark.parametrize(
    ("name", "pauses"), [("succeeded", [len(LOGS["paused"]), len(LOGS["paused"]) + 1]), ("cancelled", [])]
)
def test_a_run_is_paused_only_while_no_subagent_is_due_or_at_work(name, pauses):
    progress = Progress()
    assert [place for place, event in enumerate(LOGS[name], 1) if progress.add(event) or progress.paused] == pauses


@pytest.mark.parametrize("encoding", PATHS)
async def test_a_reader_that_stops_holds_up_nobody_and_little_is_kept_for_it(stage, encoding):
    uid = await stage.logged([events.TextStarted("t")])
    path, server = PATHS[encoding].partition("?")[0], stage.engine.server
    reader, writer = await asyncio.open_connection("127.0.0.1", stage.http.base_url.port)
    writer.write(f"GET /api/v1/namespaces/team{path} HTTP/1.1\r\nHost: engine\r\n\r\n".encode())
    await reader.readline()
    [connection] = server.server_state.connections
    flood = [*[events.TextDelta("t", "x" * 500_000)] * 40, events.TextEnded("t"), events.RunSucceeded("")]
    await stage.rig.store.write(lambda db: log.append(db, runs.get(db, uid), flood))
    await until(lambda: connection.flow.write_paused)
    assert len((await stage.http.get(path)).content) > 20_000_000
    assert connection.flow.write_paused and connection.transport.get_write_buffer_size() < 4 * 2**20
    writer.transport.abort()
    await until(lambda: not stage.engine.backend.access.streams._held)


async def test_the_served_openapi_document_is_the_frozen_one(stage):
    served = await stage.http.get(f"{stage.engine.url}/api/v1/openapi.json")
    assert served.text == (ROOT / "docs" / "openapi.json").read_text(), "the API has changed: run `make openapi`"
