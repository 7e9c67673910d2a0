import random

import islpy as isl
import pytest
from xdsl.builder import Builder
from xdsl.dialects import func, scf, test
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, Region
from xdsl.rewriter import InsertPoint

from tests.compiler.polyhedral.loop_interpreter import run
from tilewright.compiler.errors import ScheduleError
from tilewright.compiler.polyhedral import ast_tree
from tilewright.compiler.polyhedral.ast import (
    Loop,
    generate_loops,
    mark_loop,
    separate,
    separate_full_tiles,
)


class Program:
    """The loops of a schedule, in a function of the parameter `n`."""

    def __init__(self, node, context="[n] -> { : }", **options):
        self.schedule, self.statements = node.get_schedule(), {}
        self.block = Block([func.ReturnOp()], arg_types=[IndexType()])
        builder = Builder(InsertPoint.at_start(self.block))
        parameters = {"n": self.block.args[0]}
        generate_loops(self.schedule, isl.Set(context), parameters, self.emit, builder, **options)
        self.function = func.FuncOp("f", ([IndexType()], []), Region(self.block))
        self.function.verify()

    def emit(self, occurrence, builder):
        self.statements[builder.insert(test.TestOp())] = occurrence

    def visits(self, n=0):
        return list(run(self.block, {self.block.args[0]: n}, self.statements))

    def loops(self):
        """The counters' names and the attributes of each loop."""
        return [
            (
                " ".join(counter.name_hint for counter in op.body.block.args),
                {name: str(value) for name, value in op.attributes.items()},
            )
            for op in self.function.walk()
            if isinstance(op, scf.ForOp | scf.ParallelOp)
        ]


def root(domain):
    return isl.Schedule.from_domain(isl.UnionSet(f"[n] -> {{ {domain} }}")).get_root().child(0)


def band(node, mapping):
    times = isl.UnionMap(f"[n] -> {{ {mapping} }}")
    return node.insert_partial_schedule(isl.MultiUnionPwAff.from_union_map(times))


def nest(domain, *loops):
    """One labelled loop over each of the first axes of `S[i, j, k]`. Returns the innermost mark."""
    node = root(f"S[i, j, k] : {domain}")
    for axis, loop in zip("ijk", loops, strict=False):
        mark = mark_loop(band(node, f"S[i, j, k] -> [{axis}]"), loop)
        node = mark.child(0).child(0)
    return mark


def enumerate_in_order(schedule, n):
    """The instances, sorted by the times that isl gives them."""
    timed = []

    def add(point):
        space = point.get_space()
        statement = space.unwrap().domain()
        values = [
            point.get_coordinate_val(isl.dim_type.set, position).to_python()
            for position in range(space.dim(isl.dim_type.set))
        ]
        rank = statement.dim(isl.dim_type.set)
        timed.append((values[rank:], statement.get_tuple_name(isl.dim_type.set), values[:rank]))

    times = schedule.get_map().intersect_domain(schedule.get_domain())
    times.intersect_params(isl.Set(f"[n] -> {{ : n = {n} }}")).wrap().foreach_point(add)
    return [(name, tuple(indices)) for _, name, indices in sorted(timed)]


def random_schedule(rng):
    def domain():
        constraints = [
            f"{rng.randint(-6, 1)} <= i <= {rng.choice(['n', '4', '2n - 3', '1'])}",
            f"{rng.choice(['-3', '0', 'i', '-n', 'i - 2'])} <= j <= {rng.choice(['5', 'n', 'i'])}",
            rng.choice(["true", "true", "i mod 2 = 1", "(i + j) mod 3 = 0", "2j <= 3i + n"]),
            rng.choice(["true", "true", "(i < 0 or j > 1)"]),
        ]
        return " and ".join(constraints)

    def times():
        first, second = rng.sample("ij", 2)
        outer = f"{rng.choice([1, 1, -1, 2])}{first} + {rng.choice([0, 0, 1, -2])}{second}"
        return f"{outer} + {rng.randint(-2, 2)}, {rng.choice([1, -1, 3])}{second}"

    names = ["S", "T"][: rng.randint(1, 2)]
    node = root("; ".join(f"{name}[i, j] : {domain()}" for name in names))
    filters = isl.UnionSetList.alloc(node.get_ctx(), len(names))
    for name in names:
        filters = filters.add(isl.UnionSet(f"{{ {name}[i, j] }}"))
    node = band(
        node.insert_sequence(filters), "; ".join(f"{s}[i, j] -> [{times()}]" for s in names)
    )
    if len(names) == 1 and rng.random() < 0.7:
        sizes = [rng.randint(2, 4), rng.randint(2, 3)]
        node = node.band_tile(isl.MultiVal(f"{{ {sizes} }}"))
        return separate_full_tiles(node, sizes) if rng.random() < 0.5 else node
    node = mark_loop(node.band_split(1), Loop("a", "parallel"))
    return mark_loop(node.child(0).child(0), Loop("b", rng.choice(["parallel", "unroll"])))


@pytest.mark.parametrize("seed", range(40))
def test_the_loops_visit_what_isl_enumerates_in_order(seed):
    program = Program(random_schedule(random.Random(seed)), keep_unit_loops=seed % 3 == 0)
    for n in (-2, 0, 1, 6):
        assert program.visits(n) == enumerate_in_order(program.schedule, n)


def test_loops_keep_their_names_and_kinds():
    loops = Loop("m.block", "gpu_block_x"), Loop("2 é:", "unroll"), Loop("k_1", "vector")
    mark = nest("0 <= i, j, k < n", *loops)
    reparsed = isl.Schedule(str(mark.get_schedule())).get_root()
    assert Program(reparsed).loops() == [
        ("m.block", {"tilewright.loop": '"gpu_block_x"'}),
        ("loop2___", {"tilewright.unroll": "0 : i64"}),
        ("k.1", {"tilewright.loop": '"vector"'}),
    ]


def test_a_loop_that_runs_once_takes_its_label_with_it():
    mark = nest("i = 7 and 0 <= j, k < 2", Loop("i", "parallel"))
    program = Program(mark)
    assert [attributes for _, attributes in program.loops()] == [{}, {}]
    assert "scf.parallel" not in str(program.function)
    (occurrence,) = program.statements.values()
    assert occurrence.indices[0] == 7
    assert occurrence.axes == dict(zip("ijk", occurrence.indices, strict=True))


def test_loops_that_run_once_are_kept_on_request():
    loops = Loop("i", "gpu_block_x"), Loop("j"), Loop("k", "vector")
    mark = nest("i = 7 and 0 <= j < 2 and k = 2j", *loops)
    assert Program(mark).loops() == [("j", {})]
    kept = Program(mark, keep_unit_loops=True)
    assert [name for name, _ in kept.loops()] == ["i", "j", "k"]
    assert kept.loops()[2][1] == {"tilewright.loop": '"vector"'}
    assert kept.visits() == [("S", (7, 0, 0)), ("S", (7, 1, 2))]


@pytest.mark.parametrize(
    ("domain", "names"),
    [
        ("0 <= i, j, k < n", ["i j k"]),
        ("0 <= i, k < n and j = 0", ["i k"]),
        ("0 <= i, j < n and 0 <= k <= i", ["i j", "k"]),
    ],
)
def test_independent_parallel_loops_become_one(domain, names):
    loops = Loop("i", "parallel", chunk=4), Loop("j", "parallel"), Loop("k", "parallel")
    found = Program(nest(domain, *loops)).loops()
    assert [name for name, _ in found] == names
    assert found[0][1] == {"tilewright.chunk": "4 : i64"}


def test_other_marks_survive_on_loops_and_statements():
    mark = nest("0 <= i < n and j = k = 0", Loop("i")).insert_mark(isl.Id("stage"))
    program = Program(mark.child(0).child(0).child(0).insert_mark(isl.Id("tile")))
    assert program.loops() == [("i", {"tilewright.marks": '["stage"]'})]
    assert [str(op.attributes["tilewright.marks"]) for op in program.statements] == ['["tile"]']


def test_a_grafted_statement_has_its_axes():
    body = nest("0 <= i < 2 and j = k = 0", Loop("i")).child(0).child(0)
    graft = isl.ScheduleNode.from_extension(isl.UnionMap("{ [t] -> pack[row] : row = 4t }"))
    program = Program(body.graft_before(graft))
    assert [list(each.axes) for each in program.statements.values()] == [["row"], list("ijk")]
    assert program.visits()[2:] == [("pack", (4,)), ("S", (1, 0, 0))]


def has_constant_extent(loop):
    bounds = (loop.lb, loop.ub) if isinstance(loop, scf.ForOp) else ()
    return [bound.owner.name for bound in bounds] == ["arith.constant"] * 2


@pytest.mark.parametrize("labelled", [False, True])
def test_full_tiles_get_point_loops_of_constant_extent(labelled):
    node = band(root("S[i, j] : 0 <= i < n and 0 <= j < 10"), "S[i, j] -> [i, j]")
    node = node.band_tile(isl.MultiVal("{ [4, 3] }"))
    if labelled:
        node = mark_loop(node.band_split(1).child(0), Loop("columns"))
    program = Program(separate_full_tiles(node, [4, 3]))
    assert program.visits(9) == enumerate_in_order(program.schedule, 9)
    in_full_tiles = {
        op: occurrence
        for op, occurrence in program.statements.items()
        if has_constant_extent(op.parent_op()) and has_constant_extent(op.parent_op().parent_op())
    }
    program.statements = in_full_tiles
    assert {point for _, point in program.visits(9)} == {(i, j) for i in range(8) for j in range(9)}


def test_chosen_instances_get_their_own_occurrence():
    mark = nest("0 <= i < 10 and i mod 4 = 0 and j = k = 0", Loop("i"))
    program = Program(separate(mark, isl.UnionSet("{ S[i, j, k] : i + 4 <= 10 }")))
    assert [point[0] for _, point in program.visits()] == [0, 4, 8]
    assert list(program.statements.values())[1].axes["i"] == 8


def test_the_context_spares_a_guard_and_an_empty_domain_has_no_code():
    assert "scf.if" in str(Program(root("S[] : n > 0")).function)
    assert "scf.if" not in str(Program(root("S[] : n > 0"), "[n] -> { : n > 3 }").function)
    assert Program(nest("0 <= i, j, k < 0", Loop("i"))).statements == {}
    assert len(Program(nest("0 <= i, j, k < n", Loop("i")), "{ : }").visits(2)) == 8


def test_an_error_in_a_statement_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(Program, "emit", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Program(root("S[]"))


def test_isls_work_is_bounded_and_it_recovers(monkeypatch):
    mark = nest("0 <= i <= j <= k < n", Loop("i"))
    with monkeypatch.context() as patch, pytest.raises(ScheduleError, match="fewer loops"):
        patch.setattr(ast_tree.limits, "ISL_OPERATIONS", 1000)
        Program(mark)
    assert len(Program(mark).visits(2)) == 4


def test_refusals():
    with pytest.raises(ScheduleError, match="bound"):
        Program(nest("i >= 0 and j = k = 0", Loop("i")))
    with pytest.raises(ScheduleError, match="parameter m"):
        Program(isl.Schedule.from_domain(isl.UnionSet("[m] -> { S[i] : 0 <= i < m }")).get_root())
    with pytest.raises(ScheduleError, match="band of one member"):
        mark_loop(root("S[]"), Loop("i"))
    with pytest.raises(ScheduleError, match="point loops"):
        separate_full_tiles(nest("0 <= i, j, k < n", Loop("i")), [4])
    with pytest.raises(ScheduleError, match="use one of sequential"):
        Loop("i", "fast")
