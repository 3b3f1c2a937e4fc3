import asyncio
import io
import random
from contextlib import aclosing
from pathlib import Path

import pytest

from pinfold.client import Completed, Exit, Output, errors
from pinfold_worker.calls import caller, frames
from tests.unit.client.waiting import settled, until


async def test_a_command_has_input_output_environment_and_an_exit_code(engine):
    box = engine.sandbox(env={"A": "claim", "B": "claim"})
    (box.root / "sub").mkdir()
    done = await box.exec('cat; echo " $A $B ${PWD##*/}"; echo bad >&2; exit 3', stdin="é", env={"B": "own"}, cwd="sub")
    assert done == Completed(3, "é claim own sub\n".encode(), b"bad\n")
    assert (await box.exec(["echo", "$A", "; ls"])).text == "$A ; ls\n"
    assert (await box.exec(["no-such-program"])).exit_code == 127
    with pytest.raises(errors.CommandFailed, match=r"exited with 2.*why"):
        await box.exec("echo why >&2; exit 2", check=True)
    assert engine.dials == 1
    assert len(engine.server.server_state.connections) == 1


async def test_output_and_input_stream_while_the_command_runs(box):
    lines = asyncio.Queue()

    async def typed():
        while line := await lines.get():
            yield line

    items = box.stream("echo ready; cat", stdin=typed())
    assert await anext(items) == Output("stdout", b"ready\n")
    lines.put_nowait(b"one\n")
    assert await anext(items) == Output("stdout", b"one\n")
    lines.put_nowait(None)
    assert [item async for item in items] == [Exit(0)]


async def test_large_input_arrives_whole_and_unread_input_does_not_reach_the_next_command(box):
    data = random.Random(1).randbytes(3 * 2**20)
    assert (await box.exec("cat", stdin=io.BytesIO(data))).stdout == data
    assert (await box.exec("head -c 1", stdin=data)).stdout == data[:1]
    assert (await box.exec("cat", stdin=iter([b"", b"fresh"]))).stdout == b"fresh"


async def test_a_timeout_kills_the_command_and_keeps_its_output(box):
    with pytest.raises(errors.TimedOut) as caught:
        await box.exec("echo so far; sleep 60", timeout=0.3)
    assert caught.value.stdout == b"so far\n"


async def test_leaving_kills_the_command_even_with_its_input_backed_up(box):
    async with aclosing(box.stream("echo $$; exec sleep 60", stdin=b"x" * 2**23)) as items:
        process = Path("/proc", (await anext(items)).data.decode().strip())
        assert process.exists()
    await until(lambda: not process.exists())


async def test_endless_output_is_cut_off(box):
    with pytest.raises(errors.LimitExceeded):
        await box.exec("yes", max_bytes=2**20)
    assert (await box.exec("echo fine")).text == "fine\n"


async def test_a_slow_reader_holds_back_its_own_command_and_no_other(box):
    count = box.root / "count"
    count.touch()
    async with aclosing(box.stream("while head -c 1048576 /dev/zero; do echo >> count; done")) as items:
        await anext(items)
        assert await settled(lambda: count.stat().st_size) < 64
        assert (await box.exec("echo other")).text == "other\n"


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"command": []}, errors.Invalid),
        ({"command": "a\0b"}, errors.Invalid),
        ({"command": "true", "env": {"A=B": ""}}, errors.Invalid),
        ({"command": "true", "timeout": 0}, errors.Invalid),
        ({"command": "cat", "stdin": iter(["text"])}, errors.Invalid),
        ({"command": "x" * 2**20}, errors.LimitExceeded),
        ({"command": "x" * 2**18}, errors.LimitExceeded),
        ({"command": "true", "cwd": "missing"}, errors.NotFound),
    ],
    ids=range(8),
)
async def test_a_bad_command_gets_its_own_error(box, arguments, error):
    with pytest.raises(error):
        await box.exec(**arguments)


async def test_a_quiet_command_is_not_taken_for_a_dead_worker(box, monkeypatch):
    monkeypatch.setattr(frames, "PULSE_SECONDS", 0.02)
    monkeypatch.setattr(caller, "SILENCE_SECONDS", 0.5)
    assert (await box.exec("sleep 0.6")).exit_code == 0


async def test_a_broken_connection_is_reported_and_the_command_is_not_repeated(engine, box):
    await box.exec("true")
    items = box.stream("echo once >> log; echo started; sleep 60")
    await anext(items)
    engine.drop_connections()
    with pytest.raises(errors.Interrupted):
        await anext(items)
    assert await box.read("log") == b"once\n"


async def test_one_user_gets_only_so_many_streams(engine, box):
    engine.backend.access.streams.per_user = 1
    async with aclosing(box.stream("echo; sleep 60")) as items:
        await anext(items)
        with pytest.raises(errors.PinfoldError, match="may have 1 open streams"):
            await box.exec("true")
