import gzip
import itertools
import json
import math

import pytest
from typer.testing import CliRunner

from tilewright.compiler.errors import InputError
from tilewright.orchestrator.cli import app
from tilewright.tuner.recorded import read_history, read_space
from tilewright.tuner.replay import replay
from tilewright.tuner.samplers import SAMPLERS


def milliseconds(x, y, z):
    if x == 7:
        return "RuntimeFailedConfig"
    return 2 + abs(math.log(x / 5)) + abs(math.log(y / 3)) + abs(z - 6) / 4


def cache_text(time=milliseconds, knobs="xyz", sizes=12):
    """Laid out as Kernel Tuner does it, with one entry on each line."""
    settings = [x for x in itertools.product(range(1, sizes), repeat=3) if x[0] * x[1] <= 40]
    entries = (
        f'"{",".join(map(str, x))}": {json.dumps(dict(zip(knobs, x, strict=True), time=time(*x)))}'
        for x in settings
    )
    head = json.dumps({"device_name": "a {GPU}", "tune_params_keys": list(knobs)})[:-1]
    return head + ',\n"cache": {\n' + ",\n".join(entries) + "}\n}"


def written(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def test_plain_and_gzipped_caches_give_times_failures_and_only_recorded_points(tmp_path):
    space = read_space(written(tmp_path / "a.json", cache_text()))
    assert read_space(written(tmp_path / "b", gzip.compress(cache_text().encode()))) == space
    assert (space.best_seconds, space.seconds[7, 1, 1]) == (0.002, None)
    assert (11, 11, 1) not in space.seconds


def test_a_cache_that_is_cut_off_anywhere_keeps_its_whole_entries(tmp_path):
    text = cache_text(sizes=3)
    for end in range(text.index("},") + 1, len(text)):
        space = read_space(written(tmp_path / "cut.json", text[:end]))
        assert len(space.seconds) == min(8, text[:end].count("}") - 1), text[:end]
    unclosed = text.removesuffix("}\n}") + ",\n}\n}"
    assert len(read_space(written(tmp_path / "comma.json", unclosed)).seconds) == 8


def test_a_gzip_stream_that_is_cut_off_keeps_its_start(tmp_path):
    packed = gzip.compress(cache_text().encode())
    part = read_space(written(tmp_path / "cut.gz", packed[: len(packed) // 2])).seconds
    whole = read_space(written(tmp_path / "whole.gz", packed)).seconds
    assert 100 < len(part) < len(whole)
    assert part.items() <= whole.items()


def test_impossible_times_are_failures_and_any_value_is_a_knobs(tmp_path):
    values = [True, 2.0, 0.5, "text", [1, 2], None, 7]
    times = [1.0, 1e20, 0, -1, math.nan, None, math.inf]
    cache = {str(n): {"k": values[n], "time": time} for n, time in enumerate(times)}
    text = json.dumps({"cache": cache, "tune_params_keys": ["k"]})
    space = read_space(written(tmp_path / "odd.json", text))
    assert sorted(replay(space, 100, 0), key=bool) == [None] * 6 + [0.001]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"bad.json:1: this is not the JSON"),
        ("[1]", "tune_params_keys"),
        ('{"tune_params_keys": ["x"], "cache": {}}', "no entry"),
        ('{"tune_params_keys": ["x"], "cache": {"1": {"y": 1}}}', "entry 1 .* each of x"),
        (cache_text().replace('"z": 3', '"z" 3', 1), r"bad.json:5: "),
        (b"\x1f\x8bnonsense, and more of it", "cannot read"),
    ],
    ids=["empty", "list", "no times", "no knob", "damaged", "gzip"],
)
def test_a_bad_cache_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_space(written(tmp_path / "bad.json", text))


def test_history_is_read_by_the_names_of_its_knobs(tmp_path):
    space = read_space(written(tmp_path / "a.json", cache_text()))
    swapped = read_history(written(tmp_path / "b.json", cache_text(knobs="yxz")), space)
    assert swapped.seconds[3, 5, 6] == 0.002
    with pytest.raises(InputError, match="only one space has z"):
        read_history(written(tmp_path / "c.json", cache_text(knobs="xyw")), space)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_replay_tries_distinct_points_until_there_are_none(tmp_path, sampler):
    text = cache_text(lambda x, y, z: 100 * x + 10 * y + z, sizes=4)
    space = read_space(written(tmp_path / "a.json", text))
    assert len(set(replay(space, 10, 0, sampler=sampler))) == 10
    assert sorted(replay(space, 99, 0, sampler=sampler)) == sorted(space.seconds.values())


def test_times_that_were_not_tried_change_nothing(tmp_path):
    space = read_space(
        written(tmp_path / "a.json", cache_text(lambda x, y, z: 999 * x + 30 * y + z))
    )
    seen = replay(space, 30, 0)
    others = {key: time if time in seen else 1e-6 for key, time in space.seconds.items()}
    assert replay(type(space)(space.knobs, others), 30, 0) == seen


def test_the_command_reports_each_seeds_fraction_and_gains_from_history(tmp_path):
    space = written(tmp_path / "a.json", cache_text())

    def command(*flags):
        result = CliRunner().invoke(app, ["replay", str(space), "--trials", "6", *flags])
        assert result.exit_code == 0, result.output
        return result.stdout

    cold = json.loads(command("--seeds", "3", "--json"))["fraction_of_optimum"]
    warm = json.loads(command("--seeds", "3", "--json", "--history", str(space)))
    assert len(cold) == 3
    assert 0 < sum(cold) < 2.7 < sum(warm["fraction_of_optimum"]) <= 3
    assert "Mean: 0." in command("--sampler", "random")
