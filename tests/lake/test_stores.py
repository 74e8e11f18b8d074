"""What both stores promise."""

import tracemalloc

import pytest
from werkzeug.wrappers import Response

from headrace_resources.errors import HeadraceError
from headrace_resources.stores.folder import FolderStore
from headrace_resources.stores.s3 import S3Store
from support.aws import denial


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    if request.param == "folder":
        return FolderStore(tmp_path)
    cloud = request.getfixturevalue("cloud")
    bucket = cloud.bucket()
    for key in ["in/", "in/a/", "inbox/outside"]:
        cloud.upload(bucket, key, b"")
    return S3Store(f"s3://{bucket}/in/")


def write(store, path, content=b"x"):
    with store.writing(path) as file:
        file.write_bytes(content)


def listed(store, **where):
    return [entry.path for entry in store.list(**where)]


def test_listings_are_in_path_order_and_can_start_anywhere(store):
    names = ["B", "a-b", "a.b/c", "a/b/c", "a/d", "a0", "é"]
    for name in reversed(names):
        write(store, name)
    assert listed(store) == names
    for place, name in enumerate(names):
        assert listed(store, after=name) == names[place + 1 :]
    assert listed(store, prefix="a/") == ["a/b/c", "a/d"]
    assert listed(store, prefix="a/", after="a/c") == ["a/d"]


@pytest.mark.parametrize("name", ["a b+c%20d.json.gz", "[x]*?'\".csv", "日本語/😀", "a\tb", "x" * 250])
def test_any_name_is_kept_and_listing_agrees_with_stat(store, name):
    write(store, name, b"hello")
    assert list(store.list()) == [store.stat(name)]
    with store.local_copy(name) as file:
        assert file.read_bytes() == b"hello"


def test_a_rewrite_of_the_same_size_changes_the_stamp(store):
    write(store, "a", b"one")
    before = store.stat("a")
    write(store, "a", b"two")
    assert store.stat("a").stamp != before.stamp


def test_a_failed_write_leaves_the_old_file(store):
    write(store, "a", b"old")
    with pytest.raises(ZeroDivisionError), store.writing("a") as file:
        file.write_bytes(b"half of the new")
        raise ZeroDivisionError
    assert [(entry.path, entry.size) for entry in store.list()] == [("a", 3)]


def test_a_deleted_file_is_gone(store):
    write(store, "a/b")
    store.delete("a/b")
    store.delete("a/b")
    assert (store.stat("a/b"), store.stat("a"), listed(store)) == (None, None, [])
    with pytest.raises(FileNotFoundError), store.local_copy("a/b"):
        pass


def test_a_missing_folder_does_not_look_empty(tmp_path):
    with pytest.raises(HeadraceError, match="does not exist"):
        listed(FolderStore(tmp_path / "unmounted"))


def test_a_link_to_a_folder_above_is_not_followed_for_ever(tmp_path):
    store = FolderStore(tmp_path)
    write(store, "a/file")
    (tmp_path / "a/up").symlink_to(tmp_path)
    (tmp_path / "a/dangling").symlink_to(tmp_path / "nowhere")
    assert listed(store) == ["a/file"]


def read(store):
    with store.local_copy("a"):
        pass


USES = {"list": listed, "stat": lambda s: s.stat("a"), "read": read, "write": lambda s: write(s, "a")}


@pytest.mark.parametrize("use", USES)
def test_a_missing_bucket_or_denied_access_never_looks_like_a_missing_file(cloud, use):
    with pytest.raises(HeadraceError, match=r"cannot use s3://nowhere/in.*: it does not exist"):
        USES[use](S3Store("s3://nowhere/in"))
    store = S3Store(f"s3://{cloud.bucket()}")
    with cloud.hooked(lambda _: denial()), pytest.raises(HeadraceError, match="access denied"):
        USES[use](store)


def test_a_large_object_does_not_pass_through_memory(cloud):
    """The object is served piece by piece, because moto would hold it in this very process."""
    size, piece = 512 * 2**20, bytes(2**16)

    def serve(request):
        start, stop = request.range.range_for_length(size) if request.range else (0, size)
        pieces = (piece for _ in range((stop - start) // len(piece)))
        headers = {"Content-Length": str(stop - start), "ETag": '"zeros"'}
        if request.range:
            headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
        return Response(pieces, 206 if request.range else 200, headers)

    store = S3Store("s3://large")
    tracemalloc.start()
    try:
        with cloud.hooked(serve), store.local_copy("a") as file:
            assert file.stat().st_size == size
        assert tracemalloc.get_traced_memory()[1] < size / 2
    finally:
        tracemalloc.stop()
    assert not file.exists()
