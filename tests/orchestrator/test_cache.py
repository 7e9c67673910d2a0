import os
import random
import resource
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from tilewright import InputError
from tilewright.compiler import toolchain
from tilewright.compiler.index import Index
from tilewright.compiler.records import Binary, Kernel, Launch, Point, TensorMap, Variant
from tilewright.compiler.targets import resolve_target
from tilewright.orchestrator.binary_cache import BinaryCache
from tilewright.orchestrator.cache import Cache, cache_folder, cache_key, cache_limit

BLOCK = 4096
WRITER = """
import random, sys
from pathlib import Path
from tilewright.orchestrator.cache import Cache, cache_key
cache, rng = Cache(Path(sys.argv[1]), 40 * 4096), random.Random(sys.argv[2])
for _ in range(300):
    number = rng.randrange(40)
    content = bytes([number]) * 6000
    assert cache.get(cache_key(number)) in (None, content)
    cache.put(cache_key(number), content)
"""


def entry(cache, key):
    (path,) = cache.folder.rglob(key)
    return path


@contextmanager
def full_disk(most_bytes):
    """No file can grow past `most_bytes`."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_the_environment_places_and_bounds_it(monkeypatch):
    monkeypatch.setenv("HOME", "/home/ada")
    monkeypatch.setenv("XDG_CACHE_HOME", "/var/ada")
    monkeypatch.setenv("TILEWRIGHT_CACHE", "~/kernels")
    assert cache_folder() == Path("/home/ada/kernels")
    monkeypatch.delenv("TILEWRIGHT_CACHE")
    assert cache_folder() == Path("/var/ada/tilewright")
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert cache_folder() == Path("/home/ada/.cache/tilewright")
    for text, size in {"0": 0, "500M": 500 << 20, "1.5 gb": 3 << 29, "": 5 << 30}.items():
        monkeypatch.setenv("TILEWRIGHT_CACHE_SIZE", text)
        assert cache_limit() == size
    monkeypatch.setenv("TILEWRIGHT_CACHE_SIZE", "plenty")
    with pytest.raises(InputError, match="such as 500M"):
        cache_limit()


@pytest.mark.parametrize("damage", ["empty", "cut", "flipped", "another's"])
def test_a_damaged_entry_is_absent_until_it_is_written_again(damage):
    cache, key, other = Cache(), cache_key(1), cache_key(2)
    cache.put(key, b"code")
    cache.put(other, b"other code")
    whole = entry(cache, key).read_bytes()
    damaged = {"empty": b"", "cut": whole[:-1], "flipped": whole[:-1] + b"E"}
    entry(cache, key).write_bytes(damaged.get(damage, entry(cache, other).read_bytes()))
    assert cache.get(key) is None
    cache.put(key, b"code")
    assert cache.get(key) == b"code"


def test_the_least_recently_used_go_first_and_only_our_own_files(tmp_path):
    cache, keys = Cache(tmp_path, 10 * BLOCK), [cache_key(number) for number in range(11)]
    for age, key in enumerate(keys[:10]):
        cache.put(key, b"x")
        os.utime(entry(cache, key), (age, age))
    mine = entry(cache, keys[1]).with_name("notes.txt")
    mine.write_text("mine")
    os.utime(mine, (0, 0))
    assert cache.get(keys[0])
    cache.put(keys[10], b"x")
    assert [number for number, key in enumerate(keys) if not cache.get(key)] == [1, 2, 3]
    assert mine.exists()


def test_it_stays_under_its_limit(tmp_path):
    cache, rng = Cache(tmp_path, 20 * BLOCK), random.Random(0)
    for number in range(80):
        cache.put(cache_key(number), bytes(rng.choice([10, 3 * BLOCK, 12 * BLOCK, 30 * BLOCK])))
        assert cache.used_bytes() <= cache.limit
    assert cache.used_bytes() > 0


def test_processes_share_it(tmp_path):
    commands = ([sys.executable, "-c", WRITER, tmp_path, str(seed)] for seed in range(4))
    writers = [subprocess.Popen(command, stderr=subprocess.PIPE) for command in commands]
    assert [(each.communicate()[1], each.returncode) for each in writers] == [(b"", 0)] * 4
    assert 0 < Cache(tmp_path).used_bytes() <= 2 * 40 * BLOCK
    assert not list(tmp_path.rglob("*.partial"))


def test_a_full_disk_costs_one_warning_and_no_entry(caplog):
    cache = Cache()
    cache.put(cache_key(0), b"old")
    with full_disk(1 << 20):
        for number in (0, 1):
            cache.put(cache_key(number), bytes(2 << 20))
    assert [cache.get(cache_key(number)) for number in (0, 1)] == [b"old", None]
    assert caplog.text.count("cannot write to the cache") == 1
    assert not list(cache.folder.rglob("*.partial"))


def test_a_binary_comes_back_whole_and_only_for_its_own_variant_and_compiler(monkeypatch):
    size = Index.parse("64*((s0+63)//64)")
    tensor_map = TensorMap(1, size, 2, (size, Index.of(8)), (size,), (64, 8), 128)
    launch = Launch("f", size, 128, is_persistent=True, tensor_maps=(tensor_map,))
    binary = Binary(bytes(range(256)), "run", None, size, Index.of(0), ("s0 < 0",), (launch,))
    kernel, target = Kernel("k", "text", (), (), "matmul", 1, {}), resolve_target("cpu", 1)
    variant = Variant(kernel.id, target.id, None, (), (), Point("body"))
    BinaryCache().put(kernel, target, variant, binary)

    assert BinaryCache().get(replace(kernel, name="renamed"), target, variant) == binary
    assert not BinaryCache().get(kernel, target, replace(variant, template_knobs=(("n", 1),)))
    assert not BinaryCache().get(kernel, replace(target, threads=2), variant)
    for part in ("llvm_version", "folder_digest"):
        with monkeypatch.context() as patch:
            patch.setattr(toolchain, part, lambda *_: "another")
            assert not BinaryCache().get(kernel, target, variant)


def test_an_edit_changes_the_digest_of_a_tree_and_bytecode_does_not(tmp_path):
    (tmp_path / "__pycache__").mkdir()
    (tmp_path / "a.py").write_text("x = 1")
    before = toolchain.folder_digest(tmp_path)
    (tmp_path / "__pycache__" / "a.pyc").write_text("")
    assert toolchain.folder_digest(tmp_path) == before
    (tmp_path / "a.py").write_text("x = 2")
    assert toolchain.folder_digest(tmp_path) != before
