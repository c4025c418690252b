"""What the files hold after a crash or a full disk, and while they are written."""

import os
import subprocess
import sys

import numpy as np
import pytest

from lmep.errors import LmepError
from lmep.vectors import RowFile, VectorStore
from tests.search.plain import as_lists, make, plain_scan

pytestmark = pytest.mark.usefixtures("small_segments")
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX file modes and limits")

WRITER = """
import sys
import numpy as np
from lmep.vectors import VectorStore, sketches
sketches.SEGMENT = 256
folder, source, count = sys.argv[1], np.load(sys.argv[2]), int(sys.argv[3])
store = VectorStore(folder, source.shape[1], "d1")
store.truncate(count)
for count in range(count, len(source), 200):
    store.append(source[count : count + 200])
    store.flush()
    print(count + 200, flush=True)
assert "numba" not in sys.modules and "scipy" not in sys.modules
"""


def start_writer(folder, vectors, count):
    np.save(folder / "source.npy", vectors)
    arguments = [sys.executable, "-c", WRITER, folder / "store", folder / "source.npy", str(count)]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True)


def assert_exact(store, vectors):
    for query in vectors[[0, -1, len(vectors) * 3 // 4]]:
        assert as_lists(store.nearest(query, 5, count=len(vectors))) == plain_scan(vectors, query, 5, "d1")


def test_rows_come_back_and_views_outlive_appends(tmp_path):
    table = RowFile(tmp_path / "new" / "rows", np.int32, 2)
    assert table.view(0).shape == (0, 2)
    table.append([[1, 2], [3, 4]])
    early = table.view(2)
    table.append([[5, 6], [7, 8]])
    table.truncate(3)
    table.append([[9, 0]])
    assert early.tolist() == [[1, 2], [3, 4]]
    assert not early.flags.writeable
    assert table.view(4)[2:].tolist() == table.read(range(2, 4)).tolist() == [[5, 6], [9, 0]]
    assert table.read(range(0, 4, 3)).tolist() == [[1, 2], [9, 0]]


def test_half_a_row_is_written_over(tmp_path):
    (tmp_path / "rows").write_bytes(bytes([1, 2, 3]))
    table = RowFile(tmp_path / "rows", np.uint8, 2)
    table.append([[8, 9]])
    assert table.view(len(table)).tolist() == [[1, 2], [8, 9]]


def test_a_file_cut_short_is_named(tmp_path):
    table = RowFile(tmp_path / "rows", np.uint8, 2)
    table.append([[1, 2]])
    for use in table.view, table.truncate:
        with pytest.raises(LmepError, match="rows holds 1 of its 2 rows"):
            use(2)


def test_a_whole_row_does_not_count_before_it_is_on_disk(tmp_path, monkeypatch):
    table, counted = RowFile(tmp_path / "rows", np.uint8, 3), []
    monkeypatch.setattr(os, "fsync", lambda _: counted.append((len(table), table.path.read_bytes())))
    table.append_whole([1, 2, 0])
    assert counted == [(0, b"\1\2")]
    assert len(table) == 1


@posix
def test_files_are_private(tmp_path):
    store = VectorStore(tmp_path, 20, "d1")
    store.append(make("histograms", 0, 300, 20))
    store.flush()
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600, 0o600]


def test_sketches_of_uncommitted_rows_do_not_describe_their_successors(tmp_path):
    lost, kept = make("signed", 0, 800, 20), make("histograms", 0, 800, 20)
    store = VectorStore(tmp_path, 20, "d1")
    store.append(np.vstack([kept[:300], lost[300:]]))
    store.flush()
    reader = VectorStore(tmp_path, 20, "d1")
    assert_exact(reader, kept[:300])
    store.truncate(300)
    store.append(kept[300:])
    assert_exact(reader, kept)
    store.flush()
    assert_exact(reader, kept)


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.99999])
def test_sketches_cut_anywhere_are_exact_and_get_finished(tmp_path, share):
    vectors = make("histograms", 1, 1100, 20)
    store = VectorStore(tmp_path, 20, "d1")
    store.append(vectors)
    store.flush()
    (file,) = tmp_path.glob("sketches-*")
    size = file.stat().st_size
    os.truncate(file, int(size * share))
    assert_exact(VectorStore(tmp_path, 20, "d1"), vectors)
    store.tidy(1100)
    assert file.stat().st_size == size
    assert_exact(VectorStore(tmp_path, 20, "d1"), vectors)


@posix
@pytest.mark.parametrize(("limit", "full"), [(4_000, "vectors.f32"), (5_000, "sketches-d1.v1")])
def test_a_full_disk_loses_nothing_committed(tmp_path, limit, full):
    import resource

    vectors, store = make("signed", 2, 1100, 1), VectorStore(tmp_path, 1, "d1")
    store.append(vectors[:300])
    store.flush()
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
    try:
        with pytest.raises(OSError, match="too large"):  # noqa: PT012
            store.append(vectors[300:] + 5)
            store.flush()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert (tmp_path / full).stat().st_size == limit
    assert_exact(store, vectors[:300])
    store.truncate(300)
    store.append(vectors[300:])
    store.flush()
    assert_exact(store, vectors)


def test_readers_are_exact_while_writers_append_and_are_killed(tmp_path):
    reader, committed = VectorStore(tmp_path / "store", 20, "d1"), np.zeros((0, 20), np.float32)
    for run in range(3):  # each run has other rows, so a sketch left by the last one would be wrong
        vectors = np.vstack([committed, make("histograms", run, 100_000, 20)])
        with start_writer(tmp_path, vectors, len(committed)) as writer:
            for _ in range(3):
                committed = vectors[: int(writer.stdout.readline())]
                assert_exact(reader, committed)
            writer.kill()
        assert_exact(VectorStore(tmp_path / "store", 20, "d1"), committed)


def test_writing_needs_no_compiler(tmp_path):
    with start_writer(tmp_path, make("histograms", 0, 600, 20), 0) as writer:
        assert writer.stdout.read().split() == ["200", "400", "600"]
    assert writer.returncode == 0
