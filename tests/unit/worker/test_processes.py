import asyncio
import os
import resource

import pytest

from pinfold_worker import processes
from pinfold_worker.adapters import shell
from tests.unit.worker.conftest import is_running, until


async def collect(process):
    seen = {"stdout": b"", "stderr": b""}
    async for stream, data in process.output():
        seen[stream] += data
    return seen["stdout"], seen["stderr"], await process.wait()


async def sh(script, cwd, **options):
    async with processes.start(["sh", "-c", script], cwd=cwd, **options) as process:
        process.close_stdin()
        return await collect(process)


async def test_streams_and_exit_code(tmp_path):
    assert await sh("pwd; echo bad >&2; exit 3", tmp_path) == (f"{tmp_path}\n".encode(), b"bad\n", 3)
    assert (await sh("kill -TERM $$", tmp_path))[2] == 143


async def test_arguments_stay_text_and_a_missing_program_is_127(tmp_path):
    async with processes.start(["echo", "$(id)", "a  b"], cwd=tmp_path) as process:
        assert (await collect(process))[0] == b"$(id) a  b\n"
    async with processes.start(["no-such-program"], cwd=tmp_path) as process:
        assert (await collect(process))[2] == 127


async def test_more_input_and_output_than_a_pipe_holds(tmp_path):
    data = os.urandom(2**20)
    async with processes.start(["cat"], cwd=tmp_path) as process:
        output = asyncio.create_task(collect(process))
        await process.write(data)
        process.close_stdin()
        assert await output == (data, b"", 0)


async def test_input_that_is_never_read_does_not_hang(tmp_path):
    async with processes.start(["true"], cwd=tmp_path) as process:
        await process.write(bytes(2**20))
        assert await process.wait() == 0


async def test_the_workers_own_variables_are_withheld(tmp_path, monkeypatch):
    for name in ("PINFOLD_BROKER", "KUBERNETES_PORT", "FROM_IMAGE"):
        monkeypatch.setenv(name, "set")
    script = 'echo "$PINFOLD_BROKER,$KUBERNETES_PORT,$FROM_IMAGE,$OWN"'
    assert (await sh(script, tmp_path, env={"OWN": "own"}))[0] == b",,set,own\n"


async def test_commands_give_way_to_the_worker(tmp_path, monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (4000, 4000))
    output, _, _ = await sh("exec grep -h -e ^1000 -e processes /proc/self/oom_score_adj /proc/self/limits", tmp_path)
    assert output.split() == [b"1000", b"Max", b"processes", b"3968", b"3968", b"processes"]


async def test_a_timeout_kills_the_whole_group(tmp_path):
    async with processes.start(["sh", "-c", "sleep 100 & echo $!; wait"], cwd=tmp_path, timeout=0.5) as process:
        child, _, code = await collect(process)
    assert (process.timed_out, code) == (True, 137)
    await until(lambda: not is_running(int(child)))


async def test_leaving_early_kills_the_whole_group(tmp_path):
    async with processes.start(["sh", "-c", "sleep 100 & echo $!; wait"], cwd=tmp_path) as process:
        _, child = await anext(process.output())
    await until(lambda: not is_running(int(child)))
    assert await process.wait() == 137


async def test_a_background_job_neither_holds_the_command_nor_dies_of_writing(tmp_path):
    os.mkfifo(tmp_path / "go")
    assert await sh("(read x <go; head -c 200000 /dev/zero && touch survived) & echo done", tmp_path) == (
        b"done\n",
        b"",
        0,
    )
    (tmp_path / "go").write_text("\n")
    await until((tmp_path / "survived").exists)


async def test_a_failed_start_leaks_no_pipes(tmp_path):
    before = len(os.listdir("/proc/self/fd"))
    with pytest.raises(FileNotFoundError):
        await sh("true", tmp_path / "absent")
    assert len(os.listdir("/proc/self/fd")) <= before


async def test_the_shell_tool_keeps_both_ends_of_long_output(tmp_path):
    text, failed = await shell.run_shell("printf start; head -c 1000000 /dev/zero; printf 'end\\377' >&2", tmp_path)
    assert text.startswith("start")
    assert text.endswith("end\ufffd")
    assert f"[{1_000_009 - 2 * shell.KEPT_BYTES} bytes left out]" in text
    assert not failed


@pytest.mark.parametrize(
    ("command", "said"), [("exit 4", "exit code 4"), ("yes", "stopped after"), ("a\0", "could not be started")]
)
async def test_the_shell_tool_says_why_it_failed(tmp_path, monkeypatch, command, said):
    monkeypatch.setattr(shell, "TIMEOUT_SECONDS", 0.2 if command == "yes" else 60)
    text, failed = await shell.run_shell(command, tmp_path)
    assert failed
    assert said in text
