from collections import Counter

from tests.tuner.spaces import line, outcome, run
from tilewright.tuner.budget import next_kernel
from tilewright.tuner.search import KernelSearch


def searches(**sizes):
    return {key: KernelSearch(line(n), [], seed=0, sampler="random") for key, n in sizes.items()}


def share(kernels, count, seconds, **options):
    order = []
    for _ in range(count):
        order.append(key := next_kernel(kernels, **options))
        kernels[key].tell(kernels[key].ask(), outcome(seconds(key, kernels[key].trial_count)))
    return order


def test_a_trial_count_is_exact_and_includes_history_and_trials_in_flight():
    kernels = searches(new=50, resumed=50, done=50, tiny=2)
    run(kernels["resumed"], 3)
    run(kernels["done"], 6)
    asked = []
    while key := next_kernel(kernels, trials=5):
        asked.append((key, kernels[key].ask()))
    assert Counter(key for key, _ in asked) == {"new": 5, "resumed": 2, "tiny": 2}
    kernels["new"].abandon(asked[0][1])
    assert next_kernel(kernels, trials=5) == "new"


def test_defaults_come_first_and_then_time_is_shared_by_cost():
    seconds = {"slow": 6, "frequent": 1, "slight": 0.001}
    kernels = searches(slow=500, frequent=500, slight=500)
    order = share(kernels, 91, lambda key, _: seconds[key], calls={"frequent": 3})
    assert set(order[:3]) == set(seconds)
    assert Counter(order) == {"slow": 60, "frequent": 30, "slight": 1}


def test_a_kernel_that_keeps_improving_gets_more():
    kernels = searches(flat=500, improving=500)
    order = share(kernels, 60, lambda key, count: 0.99**count if key == "improving" else 0.7)
    assert Counter(order)["improving"] > 36


def test_a_kernel_with_only_failures_is_not_starved_and_exhaustion_ends_the_search():
    kernels = searches(failing=6, working=6)
    order = share(kernels, 12, lambda key, _: 1 if key == "working" else None)
    assert Counter(order[:6]) == {"failing": 3, "working": 3}
    assert next_kernel(kernels) is None
