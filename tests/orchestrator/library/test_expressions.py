import itertools

from tests.orchestrator.library.c_programs import run_c
from tests.orchestrator.library.handmade import Workshop
from tilewright.compiler.index import Index
from tilewright.orchestrator.library import expressions, link

TEXTS = ["0", "s0*s1-3", "(s0-7)//2", "(s0-s1)%5", "64*((s0*s1+63)//64)", "9-s0", "s0//(s1+1)"]


def test_c_agrees_with_python_and_ceilings_hold_at_all_smaller_sizes(tmp_path):
    indices, points = list(map(Index.parse, TEXTS)), list(itertools.product(range(9), repeat=2))
    prints = "".join(
        f'printf("%ld %f\\n", (long)({expressions.value(index)}), {expressions.ceiling(index)});'
        for index in indices
    )
    main = f"for (int64_t n = 0; n < 81; n++) {{ int64_t s[] = {{n / 9, n % 9}}; {prints} }}"
    shop = Workshop()
    printed = run_c(
        shop.publish(tmp_path / "out", shop.add()),
        tmp_path,
        main,
        before=f'#include "{link._RUNTIME}/basics.inc"',
        compiler=["cc", "-Wno-unused-function"],
    )
    cases = itertools.product(points, indices)
    for (point, index), line in zip(cases, printed.splitlines(), strict=True):
        value, ceiling = map(float, line.split())
        assert value == index.evaluate(point)
        smaller = itertools.product(range(0, point[0] + 1, 2), range(0, point[1] + 1, 2))
        assert max(value, *map(index.evaluate, smaller)) <= ceiling
