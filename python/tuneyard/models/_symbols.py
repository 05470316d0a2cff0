"""From the symbols of an exported program to a graph's sizes and formulas."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils import _pytree as pytree

from tuneyard.models._operators import Json, Program
from tuneyard.models._trees import Call
from tuneyard.models._varying import LEAST_VARYING, Size, Unranged, Varying

WIDEST_UNBOUNDED = 2048
"""A size with no upper bound is planned up to this, or to four times the example's."""
MOST_ELEMENTS = 1 << 28
"""Such sizes end earlier if a tensor would else have more."""

_INFIX = {
    **{"Add": "+", "Mul": "*", "FloorDiv": "//", "CleanDiv": "//", "Mod": "%", "PythonMod": "%"},
    **{"Pow": "**", "PowByNatural": "**", "FloatPow": "**", "IntTrueDiv": "/", "FloatTrueDiv": "/"},
    **{"Equality": "==", "Unequality": "!=", "LessThan": "<=", "StrictLessThan": "<"},
    **{"GreaterThan": ">=", "StrictGreaterThan": ">", "And": "and", "Or": "or"},
}
_CALLS = {
    **{"Min": "min", "Max": "max", "Abs": "abs", "ToFloat": "float", "TruncToInt": "int"},
    **{"floor": "floor", "FloorToInt": "floor", "ceiling": "ceil", "CeilToInt": "ceil"},
    **{"OpaqueUnaryFn_sqrt": "sqrt", "Not": "not ", "Identity": ""},
}


def is_size(value: object) -> bool:
    """Whether it is a number that follows from the inputs' shapes."""
    return isinstance(value, torch.types.py_sym_types) and not free_unbacked_symbols(value)


def gives_size(node: Node) -> bool:
    """A number that is read from a tensor is none, even where a check has made it known."""
    is_of_layout = str(node.target).startswith("aten.sym_")
    return is_size(node.meta.get("val")) and (
        is_of_layout or all(map(gives_size, node.all_input_nodes))
    )


def example_of(number: Any) -> int:
    """What it is for the example, without making a condition of that."""
    return int(number if isinstance(number, int) else number.node.hint)


def plain(number: Any) -> Any:
    """An int if it is a constant, and else its expression, which can be hashed and compared."""
    if not isinstance(number, torch.SymInt):
        return number
    expression = number.node.expr
    return int(expression) if expression.is_number else expression


def varying_in(program: ExportedProgram, call: Call) -> Varying:
    """What was stated when `program` was exported. `call` has its examples."""
    positions = {id(each): at for at, each in enumerate(call.flatten()[1])}
    examples = [
        x for x in pytree.tree_leaves(program.example_inputs) if isinstance(x, torch.Tensor)
    ]
    sizes: dict[Any, Size] = {}
    for fake, example in zip(_fake_inputs(program), examples, strict=True):
        for axis, extent in enumerate(map(plain, fake.shape)):
            if not isinstance(extent, int) and example.shape[axis] >= LEAST_VARYING:
                size = Size(f"dynamic{len(sizes)}", ())
                if extents := program.range_constraints.get(extent):
                    most = int(extents.upper) if _is_bounded(extents) else None
                    size = size._replace(least=int(extents.lower), most=most)
                size = sizes.get(extent, size)
                sizes[extent] = size._replace(places=(*size.places, (positions[id(example)], axis)))
    return Varying(tuple(sizes.values()))


def _fake_inputs(program: Program) -> list[torch.Tensor]:
    nodes = program.graph.find_nodes(op="placeholder")
    given = (x.meta.get("val") for x in nodes if x.name in program.graph_signature.user_inputs)
    return [each for each in given if isinstance(each, torch.Tensor)]


class Symbols:
    def __init__(self, program: Program, varying: Varying | None = None) -> None:
        """`varying` gives the sizes names."""
        stated = {place: x for x in (varying.sizes if varying else ()) for place in x.places}
        self._names: dict[Any, str] = {}
        self._examples: dict[Any, int] = {}
        self.fake_mode: Any = None
        """Set if there are any."""
        for at, fake in enumerate(_fake_inputs(program)):
            for axis, extent in enumerate(fake.shape):
                size, expression = stated.get((at, axis)), plain(extent)
                if not isinstance(expression, int):
                    self.fake_mode = fake.fake_mode  # type: ignore[attr-defined]
                    self._add(
                        expression,
                        example_of(extent),
                        size.name if size else f"input{at}.shape[{axis}]",
                    )
                elif size and size.is_required:
                    raise Unranged(f"it works only if '{size.name}' is {expression}")
        self._numbers = {symbol: i for i, symbol in enumerate(self._names)}

    def __bool__(self) -> bool:
        return bool(self._names)

    def number(self, given: Any) -> int | str:
        """For an extent, a stride or an offset: an int, or else a formula."""
        given = plain(given)
        return given if isinstance(given, int) else self._text(given)

    def argument(self, given: Any) -> object:
        expression = given.node.expr
        if expression.is_number or not expression.free_symbols:
            return given.node.pytype(expression)
        if isinstance(given, torch.SymBool):
            raise Unranged("an operator's flag depends on a size")
        return {"integer" if isinstance(given, torch.SymInt) else "float": self._text(expression)}

    def describe(self, shapes: Iterable[Sequence[Any]]) -> Json:
        """The graph's members for them. `shapes` are those of the tensors that a call makes. It
        comes last, since any question about a size may add a condition."""
        if not self:
            return {}
        known = self.fake_mode.shape_env
        asserted = (x.expr for each in known.deferred_runtime_asserts.values() for x in each)
        ranges = {symbol: known.var_to_range[symbol] for symbol in self._names}
        conditions = {}
        for fact in [*(guard.expr for guard in known.guards), *asserted]:
            fact = known.replace(fact)
            is_of_sizes = fact.free_symbols and not free_unbacked_symbols(fact)
            if is_of_sizes and not _follows_from(ranges, fact):
                conditions[fact] = self._text(fact)
        ends = self._ends(ranges, {math.prod(map(plain, shape)) for shape in shapes})
        # Examples of about one size then share a plan in the cache.
        typical = {
            symbol: min(
                max(1 << round(math.log2(example)), int(ranges[symbol].lower)), ends[symbol]
            )
            for symbol, example in self._examples.items()
        }
        if not all(fact.xreplace(typical) for fact in conditions):
            typical = self._examples
        sizes = [
            {
                "name": name,
                "least": max(int(ranges[x].lower), 1),
                "most": ends[x],
                "value": typical[x],
                "is_bounded": _is_bounded(ranges[x]),
            }
            for x, name in self._names.items()
        ]
        return {"sizes": sizes, "conditions": sorted(conditions.values())}

    def _add(self, expression: Any, example: int, name: str) -> None:
        (symbol, *others) = expression.free_symbols
        if others or expression.diff(symbol).free_symbols:
            return  # Other extents have to give its symbols.
        if expression == symbol or symbol not in self._names:
            self._names[symbol] = name if expression == symbol else f"the size in {name}"
            self._examples[symbol] = int(
                (example - expression.subs(symbol, 0)) / expression.diff(symbol)
            )

    def _ends(self, ranges: dict[Any, Any], counts: set[Any]) -> dict[Any, int]:
        def ends_at(widest: int) -> dict[Any, int]:
            return {
                symbol: int(ranges[symbol].upper)
                if _is_bounded(ranges[symbol])
                else max(widest, 1 << (4 * example - 1).bit_length())
                for symbol, example in self._examples.items()
            }

        widest = WIDEST_UNBOUNDED
        varying = [each for each in counts if not isinstance(each, int)]
        while widest > 1 and any(x.xreplace(ends_at(widest)) > MOST_ELEMENTS for x in varying):
            widest //= 2
        return ends_at(widest)

    def _text(self, expression: Any) -> str:
        if expression in self._numbers:
            return f"s{self._numbers[expression]}"
        if expression.is_Integer or expression.is_Rational:
            return (
                str(expression) if expression.is_Integer and expression >= 0 else f"({expression})"
            )
        if expression.is_Float:
            return f"({float(expression)!r})"
        kind = type(expression).__name__
        parts = [self._operand(each) for each in expression.args]
        if kind in _INFIX:
            return f" {_INFIX[kind]} ".join(parts)
        if kind in _CALLS:
            return f"{_CALLS[kind]}({', '.join(parts)})"
        raise Unranged(f"a number in it is {expression}, which its inputs' shapes do not give")

    def _operand(self, expression: Any) -> str:
        text = self._text(expression)
        return f"({text})" if type(expression).__name__ in {*_INFIX, "Not"} else text


def _is_bounded(extents: Any) -> bool:
    return bool(extents.upper < 1 << 31)


def _follows_from(ranges: dict[Any, Any], fact: Any) -> bool:
    from torch.utils._sympy.value_ranges import bound_sympy

    return fact.free_symbols <= ranges.keys() and bool(bound_sympy(fact, ranges).lower)
