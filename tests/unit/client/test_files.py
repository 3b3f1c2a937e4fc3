import os
import random
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import msgpack

from pinfold.client import errors
from pinfold_worker.calls import tree
from pinfold_worker.calls.frames import CallError
from tests.unit.client.waiting import until


def listing(root):
    def describe(path):
        return os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes()

    return {str(path.relative_to(root)): describe(path) for path in root.rglob("*")}


async def test_files_are_written_and_read(box):
    data = random.Random(2).randbytes(2**21)
    for content in (b"", data, b"short"):
        await box.write("new/dir/file", content)
        assert await box.read(str(box.root / "new/dir/file")) == content
    (box.root / "new/dir/file").chmod(0o750)
    await box.write("new/dir/file", "#!/bin/sh\necho still a program")
    assert (await box.exec(["new/dir/file"])).text == "still a program\n"
    with pytest.raises(errors.LimitExceeded):
        await box.read("new/dir/file", max_bytes=3)


async def test_a_write_that_breaks_off_leaves_the_old_file(box):
    def broken():
        yield b"half"
        raise ZeroDivisionError

    await box.write("file", "old")
    with pytest.raises(ZeroDivisionError):
        await box.write("file", broken())
    await box.exec("true")
    await until(lambda: os.listdir(box.root) == ["file"])
    assert await box.read("file") == b"old"


async def test_a_full_disk_is_named_and_leaves_the_old_file(box, monkeypatch):
    def full(descriptor, mode):
        os.close(descriptor)
        return open("/dev/full", mode)

    await box.write("file", "old")
    with monkeypatch.context() as patch, pytest.raises(errors.DiskFull):
        patch.setattr(os, "fdopen", full)
        await box.write("file", bytes(2**20))
    assert listing(box.root) == {"file": b"old"}


async def test_a_directory_goes_up_and_comes_down(box, tmp_path):
    source = tmp_path / "source"
    (source / "a/empty").mkdir(parents=True)
    (source / "a/big").write_bytes(random.Random(3).randbytes(2**20))
    (source / os.fsdecode(b"odd \xff\n")).touch(0o755)
    (source / "a/link").symlink_to("../a/big")
    await box.upload(source, "there")
    assert await box.download("there", tmp_path / "back") == []
    assert listing(tmp_path / "back") == listing(source)
    assert os.access(tmp_path / "back" / os.fsdecode(b"odd \xff\n"), os.X_OK)
    assert (tmp_path / "back/a/big").stat().st_mtime_ns == (source / "a/big").stat().st_mtime_ns

    await box.upload(source / "a/big")
    await box.download("big", tmp_path / "back")
    assert (tmp_path / "back/big").read_bytes() == (source / "a/big").read_bytes()
    with pytest.raises(errors.LimitExceeded):
        await box.download("big", tmp_path / "cut", max_bytes=2**19)
    assert not [*tmp_path.glob("cut"), *tmp_path.glob(".pinfold-*")]


async def test_paths_and_links_that_leave_the_workspace_are_refused(box, tmp_path):
    (tmp_path / "outside").write_text("private")
    (box.root / "link").symlink_to(tmp_path / "outside")
    (box.root / "up").symlink_to("..")
    for path in ("../outside", str(tmp_path / "outside"), "link", "up/outside"):
        for call in (
            box.read(path),
            box.write(path, "x"),
            box.download(path, tmp_path / "copy"),
            box.upload(__file__, path),
            box.exec("true", cwd=path),
        ):
            with pytest.raises(errors.OutsideWorkspace):
                await call
    assert (tmp_path / "outside").read_text() == "private"
    assert await box.download(".", tmp_path / "all") == ["link", "up"]
    assert listing(tmp_path / "all") == {}


async def test_what_is_not_a_file_gets_a_clear_error(box, tmp_path):
    os.mkfifo(box.root / "pipe")
    for call, error, text in (
        (box.read("pipe"), errors.FileError, "not a regular file"),
        (box.read("."), errors.FileError, "directory"),
        (box.write(".", ""), errors.FileError, "directory"),
        (box.read("missing"), errors.NotFound, "missing"),
        (box.download("missing", tmp_path / "x/y"), errors.NotFound, "missing"),
        (box.upload(tmp_path / "missing"), FileNotFoundError, "missing"),
    ):
        with pytest.raises(error, match=text):
            await call
    assert not (tmp_path / "x").exists()


NAMES = st.sampled_from([b"a", b"a", b"b", b"old-link", b"..", b".", b"", b"../bait", b"a/b", b"\0"])
DEPTHS = st.sampled_from([0, 1, 1, 1, 2, 2, 3])
RECORDS = st.one_of(
    st.builds(tree.Directory, DEPTHS, NAMES, st.just(0o755)),
    st.builds(tree.File, DEPTHS, NAMES, st.just(0o644), st.just(0)),
    st.builds(tree.Link, DEPTHS, NAMES, st.sampled_from([b".", b"..", b"../..", b"../bait", b"a/..", b"b", b"/"])),
    st.just(tree.Content(b"written")),
)


def unpack(records):
    with tempfile.TemporaryDirectory() as scratch:
        parent = Path(scratch).resolve() / "parent"
        target = parent / "target"
        target.mkdir(parents=True)
        (parent / "bait").write_text("untouched")
        (target / "old-link").symlink_to(parent)
        with suppress(CallError, OSError), tree.Unpacker(target, "name", trusted=False) as unpacker:
            unpacker.feed(msgpack.encode([tree.Directory(0, b"", 0o755), *records]))
        assert (os.listdir(scratch), sorted(os.listdir(parent))) == (["parent"], ["bait", "target"])
        assert (parent / "bait").read_text() == "untouched"
        for path in target.rglob("*"):
            assert path.name == "old-link" or Path(os.path.realpath(path)).is_relative_to(target)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(RECORDS, max_size=6))
def test_no_stream_writes_or_links_outside_its_target(records):
    unpack(records)


@pytest.mark.parametrize(
    "records",
    [
        [tree.File(1, b"../bait", 0o644, 0)],
        [tree.Directory(1, b"..", 0o755), tree.File(2, b"bait", 0o644, 0)],
        [tree.Directory(1, b"old-link", 0o755), tree.File(2, b"bait", 0o644, 0)],
        [tree.File(0, b"bait", 0o644, 0)],
        [tree.Link(1, b"a", b"."), tree.Link(1, b"b", b"a/..")],
        [tree.Directory(1, b"d", 0o755), tree.Link(2, b"a", b".."), tree.Link(2, b"b", b"a/..")],
    ],
)
def test_known_tricks_stay_inside_the_target(records):
    unpack(records)
