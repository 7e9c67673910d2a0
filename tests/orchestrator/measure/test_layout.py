import itertools

import pytest

from tilewright.orchestrator.measure.layout import plan_layout


def plain(count):
    return [(cpu,) for cpu in range(count)]


@pytest.mark.parametrize(
    ("threads", "cores", "slots", "spare"),
    [
        (2, plain(2), [(0, 1)], (0, 1)),
        (1, plain(2), [(1,)], (0, 1)),
        (2, [(0, 4), (1, 5), (2, 6), (3, 7)], [(2, 3)], (0, 1, 4, 5)),
        (3, [(0, 2), (1, 3)], [(0, 1, 2)], (0, 1, 2, 3)),
        (2, plain(16), [(14, 15), (12, 13)], tuple(range(12))),
    ],
)
def test_slots_get_whole_cores(threads, cores, slots, spare):
    layout = plan_layout(cores, [threads])
    assert [slot.cpus for slot in layout.cpu_slots[threads]] == slots
    assert layout.spare == spare


def test_a_gpu_has_a_core_of_its_own_and_all_others_compile():
    layout = plan_layout(plain(16), gpus=1)
    assert (layout.gpu_slots[0].cpus, layout.spare) == ((15,), tuple(range(15)))
    layout = plan_layout(plain(16), [4], gpus=2)
    assert [slot.cpus for slot in layout.gpu_slots] == [(15,), (14,)]
    assert [slot.cpus for slot in layout.cpu_slots[4]] == [(10, 11, 12, 13)]


def test_a_node_that_only_measures_is_filled_with_slots():
    assert len(plan_layout(plain(65), [4], compiles=False).cpu_slots[4]) == 16
    assert len(plan_layout(plain(65), [4], compiles=False, slots=3).cpu_slots[4]) == 3
    assert len(plan_layout(plain(8), [4], slots=99).cpu_slots[4]) == 2
    assert plan_layout(plain(2), [4]).cpu_slots == {}


def test_slots_have_their_threads_and_never_share_a_core():
    for count, siblings, gpus in itertools.product((1, 2, 3, 8, 21), (1, 2), (0, 1, 3)):
        cores = [tuple(range(core, count * siblings, count)) for core in range(count)]
        for compiles in True, False:
            layout = plan_layout(cores, range(1, count * siblings + 1), gpus, compiles=compiles)
            assert layout.spare
            assert len(layout.gpu_slots) == gpus
            for threads, slots in layout.cpu_slots.items():
                assert {len(set(slot.cpus)) for slot in slots} == {threads}
                held = [cpu for slot in slots for cpu in slot.held]
                assert len(held) == len(set(held))
