from types import SimpleNamespace

from tests.db.examples import DEVICE, KERNEL, TARGET, start
from tilewright.db.records import Peaks
from tilewright.orchestrator.tuning.rooflines import Rooflines
from tilewright.tuner.standing import Standing


class Task:
    kernel, target, device = KERNEL, TARGET, DEVICE

    def __init__(self):
        self.standing = Standing()


def floors(store, times, rates):
    """The floor after each trial of a run, whose slot finds `rates` one after another."""

    def measure(pool, kernel, begin, then, failed):
        assert begin() == ("peaks", TARGET)
        then(Peaks({"f32": rates.pop(0) * KERNEL.flops}, ((1, 1e12),)))

    task, rooflines = Task(), Rooflines(store, SimpleNamespace(measure=measure))
    start(store)
    found = []
    for seconds in times:
        task.standing.note(seconds)
        found.append(rooflines.floor(task))
    assert rates == []
    return found


def test_peaks_are_measured_once_and_again_when_a_kernel_passes_them(store):
    assert floors(store, [None, 2, 2], [1]) == [None, None, 1]
    assert floors(store, [2] * 50, []) == [1] * 50
    assert floors(store, [0.9, 0.9, 0.4, 0.4], [2]) == [1, 0.5, 0.5, 0.5]
