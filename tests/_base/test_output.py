"""Writing files and folders, when the writer is killed, runs out of room or has company."""

import errno
import itertools
import json
import os
import stat
import struct
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from released import FIXTURES

import ruletree as rt
from ruletree._base.output import (
    EarlierSave,
    open_atomically,
    sha256,
    unfinished_save,
    write_file,
    write_folder,
)

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals, modes and limits")

MINE = {"notes.txt": "the user's own"}


def listed(files):
    hashes = {name: sha256(content) for name, content in files.items()}
    return files | {"list": json.dumps({"files": hashes}, indent=1) + "\n"}


OLD = listed({"a": "old a", "b": "old b", "outdated": "old"})
NEW = listed({"a": "new a", "b": "new b", "added": "new"})
NEXT = listed({"a": "next a", "b": "next b"})

KILLED_AT_A_STEP = """
import os, signal, sys, filelock
from ruletree._base.output import write_file, write_folder
steps = iter(range({n_steps}))
def count(event, arguments):
    if event in ("open", "os.rename", "os.remove") and str(arguments[0]).startswith(folder):
        if next(steps, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)
folder = {folder!r}
sys.addaudithook(count)
{statement}
"""


def contents(folder, hidden=True):
    paths = [path for path in folder.iterdir() if hidden or not path.name.startswith(".")]
    return {path.name: path.read_text() for path in paths}


def old_folder(folder):
    write_folder(folder, OLD, listing="list")
    (folder / "notes.txt").write_text(MINE["notes.txt"])
    return folder


def finishes(statement, folder, n_steps):
    """Run it in a process that is killed after it has touched the folder so many times."""
    program = KILLED_AT_A_STEP.format(n_steps=n_steps, folder=str(folder), statement=statement)
    code = subprocess.run([sys.executable, "-c", program]).returncode
    assert code in (0, -9)
    return code == 0


@pytest.mark.slow
def test_a_kill_at_any_step_leaves_a_whole_set_or_a_notice_and_the_next_save_mends_it(tmp_path):
    outcomes = []
    for n_steps in itertools.count():
        folder = old_folder(tmp_path / str(n_steps))
        if finishes(f"write_folder(folder, {NEW}, listing='list')", folder, n_steps):
            break
        if unfinished_save(folder):
            outcomes.append("told")
        else:
            outcomes.append({"old a": "old", "new a": "new"}[(folder / "a").read_text()])
            assert contents(folder, hidden=False) == (OLD if outcomes[-1] == "old" else NEW) | MINE
        write_folder(folder, NEXT, listing="list")
        assert contents(folder) == NEXT | MINE
    assert [outcome for outcome, _ in itertools.groupby(outcomes)] == ["old", "told", "new"]
    assert contents(folder) == NEW | MINE


def test_a_kill_leaves_one_file_whole_and_the_next_save_clears_up(tmp_path):
    for n_steps in itertools.count():
        write_file(tmp_path / "a", "old")
        assert contents(tmp_path) == {"a": "old"}
        if finishes("write_file(folder + '/a', 'new')", tmp_path, n_steps):
            break
        assert contents(tmp_path, hidden=False) in ({"a": "old"}, {"a": "new"})
    assert n_steps > 2


@pytest.fixture
def stopped(tmp_path, monkeypatch):
    """A folder whose save could not rename its second file."""
    folder, rename = old_folder(tmp_path / "out"), Path.replace

    def failing(source, target):
        if target.name == "b":
            raise PermissionError(errno.EACCES, "In use", str(source))
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", failing)
        with pytest.raises(PermissionError, match="out/b"):
            write_folder(folder, NEW, listing="list")
    return folder


def test_loading_from_an_unfinished_folder_warns(stopped):
    (stopped / "model.json").write_bytes((FIXTURES / "format-1/bare-rules.json").read_bytes())
    with pytest.warns(rt.RuletreeWarning, match="out has not finished.*two runs"):
        rt.load(stopped / "model.json")


def test_the_next_save_replaces_the_files_of_both_runs_and_spares_an_edited_one(stopped):
    (stopped / "outdated").write_text("edited")
    # The commands check this before their work, when the folder still holds both runs.
    EarlierSave(stopped / "list").check_replaceable(NEXT, ())
    write_folder(stopped, NEXT, listing="list")
    assert contents(stopped) == NEXT | MINE | {"outdated": "edited"}


def test_another_kind_of_save_does_not_hide_an_unfinished_one(stopped):
    before = contents(stopped)
    with pytest.raises(rt.RuletreeError, match="has not finished"):
        write_folder(stopped, {"other": "{}"}, listing="other")
    assert contents(stopped) == before


def test_a_listing_reaches_no_other_folder(tmp_path):
    (tmp_path / "mine").write_text("old")
    folder = old_folder(tmp_path / "out")
    (folder / "list").write_text(listed({"../mine": "old"})["list"])
    assert write_folder(folder, {"list": "{}"}, listing="list") == []
    assert (tmp_path / "mine").exists()


def test_an_interrupt_between_two_renames_still_gives_the_new_set(tmp_path, monkeypatch):
    folder, rename, calls = old_folder(tmp_path), Path.replace, itertools.count()

    def interrupted(source, target):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_folder(folder, NEW, listing="list")
    assert contents(folder) == NEW | MINE


def test_running_out_of_room_leaves_the_old_set_and_names_the_file(tmp_path):
    program = """
import resource, sys
from ruletree._base.output import write_folder
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
write_folder(sys.argv[1], {"a": "new", "b": "x" * 2000, "list": "{}"}, listing="list")
"""
    command = [sys.executable, "-c", program, old_folder(tmp_path)]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.stderr.endswith(f"File too large: '{tmp_path / 'b'}'\n")
    assert contents(tmp_path) == OLD | MINE


def test_a_folder_in_the_place_of_a_file_stops_the_save_before_it_replaces_any(tmp_path):
    (old_folder(tmp_path) / "added").mkdir()
    with pytest.raises(rt.RuletreeError, match="added is not listed"):
        write_folder(tmp_path, NEW, listing="list")
    (tmp_path / "added").rmdir()
    assert contents(tmp_path) == OLD | MINE


def test_saves_into_one_folder_take_turns(tmp_path):
    """Each counts on from the last, so two at once would lose a count."""
    program = """
import pathlib, sys
from ruletree._base.output import write_folder
folder = pathlib.Path(sys.argv[1])
class Counts(dict):
    def items(self):
        count = int((folder / "a").read_text()) + 1
        return [("list", "{}"), *((name, str(count)) for name in self)]
for _ in range(25):
    write_folder(folder, Counts.fromkeys("abc"), listing="list")
"""
    write_folder(tmp_path, listed({"a": "0"}), listing="list")
    writers = [subprocess.Popen([sys.executable, "-c", program, tmp_path]) for _ in range(4)]
    assert [writer.wait() for writer in writers] == [0] * 4
    assert contents(tmp_path) == listed(dict.fromkeys("abc", "100"))


def test_threads_that_save_at_once_leave_one_of_their_sets(tmp_path):
    start = threading.Barrier(3)

    def set_of(text):
        return listed(dict.fromkeys(["a", "b", f"only {text}"], text))

    def save(text):
        start.wait()
        write_folder(tmp_path, set_of(text), listing="list")
        write_file(tmp_path / "single", text * 10_000)

    with ThreadPoolExecutor(3) as pool:
        for _ in range(5):
            list(pool.map(save, "xyz"))
            found = contents(tmp_path)
            assert found.pop("single") in [text * 10_000 for text in "xyz"]
            assert found in [set_of(text) for text in "xyz"]


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400, 0o666])
@pytest.mark.parametrize("as_folder", [False, True])
def test_a_temporary_file_is_never_more_open_than_the_one_it_replaces(
    mode, as_folder, tmp_path, monkeypatch
):
    write_file(tmp_path / "a", "old")
    (tmp_path / "a").chmod(mode)
    modes, create = {}, os.open

    def watched(path, *arguments, **options):
        descriptor = create(path, *arguments, **options)
        status = os.fstat(descriptor)
        modes[status.st_ino] = stat.S_IMODE(status.st_mode)
        return descriptor

    monkeypatch.setattr(os, "open", watched)
    if as_folder:
        (tmp_path / "list").write_text(listed({"a": (tmp_path / "a").read_text()})["list"])
        write_folder(tmp_path, listed({"a": "new"}), listing="list")
        (tmp_path / "list").unlink()
    else:
        write_file(tmp_path / "a", "new")
    assert modes[(tmp_path / "a").stat().st_ino] & ~(mode & 0o700) == 0
    assert (mode_of(tmp_path / "a"), contents(tmp_path)) == (mode, {"a": "new"})


def test_a_new_file_gets_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    write_file(tmp_path / "a", "new")
    write_folder(tmp_path, listed({"b": "new"}), listing="list")
    assert mode_of(tmp_path / "a") == mode_of(tmp_path / "b") == mode_of(tmp_path / "usual")


@pytest.mark.parametrize("may_keep_group", [True, False])
def test_the_rights_of_a_group_never_pass_to_another(may_keep_group, tmp_path, monkeypatch):
    path = tmp_path / "a"
    path.touch()
    path.chmod(0o640)
    usual = path.stat().st_gid
    others = {usual + 1} if os.geteuid() == 0 else set(os.getgroups()) - {usual}
    if not others:
        pytest.skip("this user is in only one group")
    os.chown(path, -1, min(others))

    def refused(*_):
        raise PermissionError

    if not may_keep_group:
        monkeypatch.setattr(os, "chown", refused)
    write_file(path, "new")
    expected = (min(others), 0o640) if may_keep_group else (usual, 0o600)
    assert (path.stat().st_gid, mode_of(path)) == expected


def test_an_access_list_is_kept(tmp_path):
    def entry(tag, rights, who=2**32 - 1):
        return struct.pack("<HHI", tag, rights, who)

    # The owner may write, user 12345 may read, and nobody else may do either.
    entries = entry(1, 6), entry(2, 4, 12345), entry(4, 0), entry(16, 4), entry(32, 0)
    access_list = struct.pack("<I", 2) + b"".join(entries)
    write_file(tmp_path / "a", "old")
    try:
        os.setxattr(tmp_path / "a", "system.posix_acl_access", access_list)
    except (AttributeError, OSError):
        pytest.skip("this file system has no access lists")
    write_file(tmp_path / "a", "new")
    assert os.getxattr(tmp_path / "a", "system.posix_acl_access") == access_list


def test_a_link_is_written_through(tmp_path):
    elsewhere, folder = old_folder(tmp_path / "elsewhere"), tmp_path / "out"
    folder.mkdir()
    (folder / "a").symlink_to(elsewhere / "a")
    (folder / "list").write_text(OLD["list"])
    write_folder(folder, NEW, listing="list")
    assert (folder / "a").is_symlink()
    assert contents(elsewhere) == OLD | MINE | {"a": "new a"}


def test_a_missing_folder_is_not_made_and_a_failed_block_leaves_nothing(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent/a"):
        write_file(tmp_path / "absent/a", "new")
    with pytest.raises(ZeroDivisionError), open_atomically(tmp_path / "a") as file:
        file.write(bytes(1 // 0))
    assert contents(tmp_path) == {}
