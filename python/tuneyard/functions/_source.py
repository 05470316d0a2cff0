"""A function's or a class's source, in one spelling, and the names that it takes from outside."""

import __future__

import ast
import functools
import inspect
import linecache
import symtable
import textwrap
import types
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from tuneyard.errors import InputError

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@dataclass
class Source:
    name: str
    text: str
    """With no comments, docstrings or line numbers, so that those are not in a cache key."""
    tree: ast.AST

    def outer_names(self) -> list[str]:
        def within(table: symtable.SymbolTable) -> Iterator[str]:
            yield from (
                s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()
            )
            for child in table.get_children():
                yield from within(child)

        # A library may evaluate annotations that Python leaves as text.
        return sorted(set(within(symtable.symtable(ast.unparse(self.tree), self.name, "exec"))))

    def paths_from(self, name: str) -> list[list[str]]:
        """["b", "c"] for each `name.b.c`."""
        paths = []
        for node in ast.walk(self.tree):
            path: list[str] = []
            while isinstance(node, ast.Attribute):
                path.insert(0, node.attr)
                node = node.value
            if path and isinstance(node, ast.Name) and node.id == name:
                paths.append(path)
        return paths

    def imports(self) -> Iterator[str]:
        """The packages of its own import statements; "." for a relative one."""
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import):
                yield from (each.name.partition(".")[0] for each in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield "." if node.level else (node.module or "").partition(".")[0]


def function_source(function: types.FunctionType, is_kernel: bool, text: str = "") -> Source:
    """A kernel keeps its annotations and defaults, which its compiler reads. `text` is its source,
    if its library has that."""
    code = function.__code__
    found = ast.parse(text).body[0] if text else _locate(function)
    assert isinstance(found, _Function)
    if isinstance(found, ast.Lambda):
        found = ast.parse(
            f"def anonymous({ast.unparse(found.args)}): return ({ast.unparse(found.body)})"
        ).body[0]
    else:
        found = ast.parse(ast.unparse(found)).body[0]
    assert isinstance(found, ast.FunctionDef | ast.AsyncFunctionDef)
    found.decorator_list = []
    found.returns = None
    if not is_kernel:
        found.args.defaults = []
        found.args.kw_defaults = [None] * len(found.args.kwonlyargs)
        for each in ast.walk(found.args):
            if isinstance(each, ast.arg):
                each.annotation = None
    for node in ast.walk(found):
        # What it closed over becomes global.
        if isinstance(node, ast.Nonlocal) and set(node.names) <= set(code.co_freevars):
            node.__class__ = ast.Global  # type: ignore[assignment]
    return _finish(found, bool(code.co_flags & __future__.annotations.compiler_flag))


def class_source(kind: type, tuned: Collection[str]) -> Source:
    """The `tuned` methods lose their outermost decorator."""
    try:
        found = ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0]
    except (OSError, TypeError, SyntaxError):
        raise InputError(f"the source of the class {kind.__qualname__} cannot be found") from None
    assert isinstance(found, ast.ClassDef)
    for member in found.body:
        if isinstance(member, ast.FunctionDef) and member.name in tuned:
            del member.decorator_list[:1]
    module = inspect.getmodule(kind)
    return _finish(found, getattr(module, "annotations", None) is __future__.annotations)


def _finish(
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, defers_annotations: bool
) -> Source:
    if ast.get_docstring(node) is not None:
        node.body = node.body[1:] or [ast.Pass()]
    header = "from __future__ import annotations\n" if defers_annotations else ""
    return Source(node.name, f"{header}{ast.unparse(node)}\n", node)


@functools.lru_cache(maxsize=8)
def _functions_in(text: str) -> list[_Function]:
    return [each for each in ast.walk(ast.parse(text)) if isinstance(each, _Function)]


def _locate(function: types.FunctionType) -> _Function:
    code = function.__code__
    spans = [
        (line, column, end_line, end_column)
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column
    ]

    def is_it(node: _Function) -> bool:
        if not isinstance(node, ast.Lambda):
            # Not by its name, which some decorators change.
            first = min(each.lineno for each in (node, *node.decorator_list))
            return code.co_name != "<lambda>" and first == code.co_firstlineno
        # Several lambdas may start on one line.
        start, end = (
            (node.lineno, node.col_offset),
            (node.end_lineno or 0, node.end_col_offset or 0),
        )
        is_inside = all(start <= span[:2] and span[2:] <= end for span in spans)
        return code.co_name == "<lambda>" and node.lineno == code.co_firstlineno and is_inside

    try:
        text = "".join(linecache.getlines(code.co_filename, function.__globals__))
        matches = list(filter(is_it, _functions_in(text)))
    except SyntaxError:
        matches = []
    parameters = code.co_varnames[: code.co_argcount]
    matches = [
        m for m in matches if tuple(a.arg for a in m.args.posonlyargs + m.args.args) == parameters
    ]
    if not matches:
        raise InputError(
            f"the source of {function.__qualname__} cannot be found; define it in a file or a "
            "notebook, and restart Python after editing that file"
        )
    return matches[-1]
