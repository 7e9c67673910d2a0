"""What xDSL lacks in scf: the printed form of `parallel`, and result types without parentheses."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects import scf
from xdsl.dialects.builtin import IndexType, i1
from xdsl.dialects.utils import parse_assignment
from xdsl.ir import Operation, Region, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import VerifyException

from tilewright.compiler.dialects._extend import extended, parse_result_types, print_result_types


class ForOp(scf.ForOp):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        counter, lower = parse_assignment(parser)
        parser.parse_keyword("to")
        upper = parser.parse_unresolved_operand()
        parser.parse_keyword("step")
        step = parser.parse_unresolved_operand()
        position, carried = parser.pos, []
        if parser.parse_optional_keyword("iter_args"):
            carried = parser.parse_comma_separated_list(
                parser.Delimiter.PAREN, lambda: parse_assignment(parser)
            )
        types = parse_result_types(parser)
        initial = parser.resolve_operands([value for _, value in carried], types, position)
        type = parser.parse_type() if parser.parse_optional_punctuation(":") else IndexType()
        bounds = parser.resolve_operands([lower, upper, step], [type] * 3, position)
        arguments = [name.resolve(each) for (name, _), each in zip(carried, types, strict=True)]
        body = _ending_in(scf.YieldOp(), parser.parse_region([counter.resolve(type), *arguments]))
        op = cls(bounds[0], bounds[1], bounds[2], initial, body)
        op.attributes |= parser.parse_optional_attr_dict()
        return op


class IfOp(scf.IfOp):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        condition, types = parser.parse_operand(i1), parse_result_types(parser)
        then = cls.parse_region_with_yield(parser)
        has_else = parser.parse_optional_keyword("else")
        otherwise = cls.parse_region_with_yield(parser) if has_else else None
        return cls(condition, types, then, otherwise, parser.parse_optional_attr_dict())

    def verify_(self) -> None:
        super().verify_()
        for region in self.regions:
            last = region.block.last_op if region.blocks else None
            if (last.operand_types if last else ()) != self.result_types:
                raise VerifyException("both branches must yield values of the result types")


class ParallelOp(scf.ParallelOp):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parentheses = parser.Delimiter.PAREN

        def parse_bounds(word: str) -> Sequence[SSAValue]:
            parser.parse_characters(word)
            return parser.parse_comma_separated_list(
                parentheses, lambda: parser.parse_operand(IndexType())
            )

        counters = parser.parse_comma_separated_list(
            parentheses, lambda: parser.parse_argument(expect_type=False).resolve(IndexType())
        )
        lower, upper, steps = map(parse_bounds, ("=", "to", "step"))
        position, names = parser.pos, []
        if parser.parse_optional_keyword("init"):
            names = parser.parse_comma_separated_list(parentheses, parser.parse_unresolved_operand)
        initial = parser.resolve_operands(names, parse_result_types(parser), position)
        body = _ending_in(scf.ReduceOp(), parser.parse_region(counters))
        op = cls(lower, upper, steps, body, initial)
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        lists: dict[str, Sequence[SSAValue]] = {
            " ": self.body.block.args,
            " = ": self.lowerBound,
            " to ": self.upperBound,
            " step ": self.step,
            " init ": self.initVals,
        }
        for word, values in lists.items():
            if values:
                printer.print_string(word)
                printer.print_operands(values)
        print_result_types(printer, self.result_types)
        printer.print_string(" ")
        printer.print_region(self.body, False, print_block_terminators=bool(self.initVals))
        printer.print_op_attributes(self.attributes)


DIALECT = extended(scf.Scf, ForOp, IfOp, ParallelOp)


def _ending_in(terminator: Operation, region: Region) -> Region:
    """`region`, with the terminator that the text may leave out."""
    last = region.block.last_op
    if last is None or not last.has_trait(IsTerminator):
        region.block.add_op(terminator)
    return region
