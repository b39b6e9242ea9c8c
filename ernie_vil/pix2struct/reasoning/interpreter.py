"""Runs the small Python programs that a language model writes, by walking their syntax trees.

Values are plain data. Every native call goes through `_apply`, which measures the arguments first,
so no single call can run long, and the limits on steps and time are checked between calls.
"""

import ast
import copy
import operator
import time
import warnings
from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ernie_vil.pix2struct.reasoning.operations import (
    FUNCTIONS,
    METHODS,
    MODULES,
    OPERATORS,
    Operation,
    ProgramError,
    formatted,
    require_size,
)

MAX_CHARACTERS = 10_000
MAX_STEPS = 100_000
MAX_SECONDS = 2.0
MAX_DEPTH = 50
MAX_TOTAL_SIZE = 2_000_000
"""Of all the values that a program passes to operations and gets back. It bounds the memory."""

warnings.filterwarnings("ignore", module="<program>")  # about the style of a model's code

Scope = ChainMap[str, Any]
_FAILURES = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, StopIteration)


def run_program(source: str) -> Any:
    """The value of `ans`, or else the last thing printed. Any failure is a `ProgramError`."""
    if len(source) > MAX_CHARACTERS:
        raise ProgramError(f"longer than the limit of {MAX_CHARACTERS:,} characters")
    try:
        return _Interpreter().run(ast.parse(source, "<program>"))
    except (RecursionError, MemoryError):  # the parser raises the second for deep nesting
        raise ProgramError("nested too deeply") from None
    except (SyntaxError, *_FAILURES) as error:
        raise ProgramError(f"{type(error).__name__}: {str(error)[:200]}") from None


@dataclass(frozen=True, repr=False)
class _Function:
    call: Operation

    def __call__(self, *arguments: Any) -> Any:
        """For `sorted` and the like. The copy cannot grow after it has been measured."""
        return copy.deepcopy(self.call(*arguments))

    def __deepcopy__(self, memo: object) -> "_Function":
        return self


@dataclass(frozen=True)
class _Module:
    name: str


@dataclass(frozen=True)
class _Jump:
    """How a block ended early: by `break`, `continue` or `return`."""

    kind: type[ast.stmt]
    value: Any = None


class _Interpreter:
    def __init__(self) -> None:
        self._steps = self._total_size = 0
        self._deadline = time.monotonic() + MAX_SECONDS
        self._printed: Any = None

    def run(self, tree: ast.Module) -> Any:
        offered = {**FUNCTIONS, "print": self._print}
        scope: Scope = ChainMap({name: self._function(call) for name, call in offered.items()})
        scope["math"] = _Module("math")
        self._block(tree.body, scope)
        answer = scope.get("ans", self._printed)
        if answer is None:
            raise ProgramError("ans was not set")
        self._measure(answer, data_only=True)
        return answer

    def _print(self, *values: Any, **_: Any) -> None:
        data = [value for value in values if not isinstance(value, str)] or values  # not its unit
        self._printed = data[-1] if data else self._printed

    def _step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS or self._total_size > MAX_TOTAL_SIZE:
            raise ProgramError("does more work than the limit allows")
        if time.monotonic() > self._deadline:
            raise ProgramError(f"ran for more than {MAX_SECONDS:g} seconds")

    def _measure(self, value: Any, *, data_only: bool = False) -> None:
        """A part counts each time that it occurs, as it would when compared or printed."""
        size, waiting = 0, [(value, 0)]
        while waiting:
            item, depth = waiting.pop()
            if depth > MAX_DEPTH:
                raise ProgramError("nested too deeply")
            if isinstance(item, list | tuple | set | dict):
                parts = [*item, *item.values()] if isinstance(item, dict) else item
                size += len(parts)
                waiting += [(part, depth + 1) for part in parts]
            elif isinstance(item, str | int):
                size += len(item) if isinstance(item, str) else item.bit_length() // 8
            elif not isinstance(item, float | None) and (
                data_only or not isinstance(item, _Function | slice)
            ):
                raise ProgramError("a value is not a number, a text or a collection of them")
            require_size(size)
        self._total_size += size

    def _apply(self, operation: Operation, /, *arguments: Any, **options: Any) -> Any:
        self._step()
        self._measure([*arguments, *options.values()])
        result = operation(*arguments, **options)
        self._measure(result)
        return result

    def _function(self, operation: Operation, *owner: Any) -> _Function:
        return _Function(partial(self._apply, operation, *owner))

    def _block(self, statements: Sequence[ast.stmt], scope: Scope) -> _Jump | None:
        for statement in statements:
            if jump := self._statement(statement, scope):
                return jump
        return None

    def _statement(self, node: ast.stmt, scope: Scope) -> _Jump | None:
        self._step()
        match node:
            case ast.Assign(targets, value):
                result = self._value(value, scope)
                for target in targets:
                    self._assign(target, result, scope)
            case ast.AugAssign(target, op, value):
                before, change = self._values([target, value], scope)
                if isinstance(before, list) and isinstance(op, ast.Add):
                    self._apply(list.extend, before, change)
                else:
                    self._assign(target, self._operate(op, before, change), scope)
            case ast.Expr(value):
                self._value(value, scope)
            case ast.If(test, body, orelse):
                return self._block(body if self._value(test, scope) else orelse, scope)
            case ast.For() | ast.While():
                for _ in self._turns(node, scope):
                    jump = self._block(node.body, scope)
                    if jump and jump.kind is not ast.Continue:
                        return jump if jump.kind is ast.Return else None
                return self._block(node.orelse, scope)
            case ast.Break() | ast.Continue():
                return _Jump(type(node))
            case ast.Return(value):
                return _Jump(ast.Return, self._value(value, scope))
            case ast.FunctionDef(name, arguments, body, []):
                scope[name] = self._define(arguments, body, scope)
            case ast.Import(names) if all(alias.name in MODULES for alias in names):
                scope.update({a.asname or a.name: _Module(a.name) for a in names})
            case ast.ImportFrom(str(module), names) if module in MODULES:
                for alias in names:
                    scope[alias.asname or alias.name] = self._member(_Module(module), alias.name)
            case ast.Pass():
                pass
            case _:
                raise _not_offered(node)
        return None

    def _turns(self, loop: ast.For | ast.While | ast.comprehension, scope: Scope) -> Iterator[None]:
        if isinstance(loop, ast.While):
            while self._value(loop.test, scope):
                yield
        else:
            for item in self._apply(list, self._value(loop.iter, scope)):
                self._assign(loop.target, item, scope)
                yield

    def _assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        self._step()
        match target:
            case ast.Name(name):
                scope[name] = value
            case ast.Tuple(parts) | ast.List(parts):
                for part, item in zip(parts, value, strict=True):
                    self._assign(part, item, scope)
            case ast.Subscript(container, key):
                self._apply(operator.setitem, *self._values([container, key], scope), value)
            case _:
                raise _not_offered(target)

    def _define(self, parameters: ast.arguments, body: list[ast.stmt], scope: Scope) -> _Function:
        names = [parameter.arg for parameter in parameters.args]
        defaults = self._values(parameters.defaults, scope)

        def call(*arguments: Any, **options: Any) -> Any:
            local = dict(zip(reversed(names), reversed(defaults), strict=False))
            local.update(zip(names, arguments, strict=False), **options)
            if len(arguments) > len(names) or set(local) != set(names):
                raise ProgramError("a function was called with the wrong arguments")
            jump = self._block(body, scope.new_child(local))
            return jump.value if jump else None

        return self._function(call)

    def _value(self, node: ast.expr | None, scope: Scope) -> Any:
        self._step()
        match node:
            case None:
                return None
            case ast.Constant(value) if isinstance(value, str | int | float | None):
                return value
            case ast.Name("__name__"):
                return "__main__"
            case ast.Name(name):
                if name not in scope:
                    raise ProgramError(f"{name} is not defined")
                return scope[name]
            case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
                kind = {ast.List: list, ast.Tuple: tuple, ast.Set: set}[type(node)]
                return self._apply(kind, self._values(parts, scope))
            case ast.Dict(keys, values) if None not in keys:
                pairs = zip(self._values(keys, scope), self._values(values, scope), strict=True)
                return self._apply(dict, list(pairs))
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops):
                return self._collect(list, item, loops, scope)
            case ast.SetComp(item, loops):
                return self._collect(set, item, loops, scope)
            case ast.DictComp(key, item, loops):
                return self._collect(dict, ast.Tuple([key, item], ast.Load()), loops, scope)
            case ast.BinOp(left, op, right):
                return self._operate(op, *self._values([left, right], scope))
            case ast.UnaryOp(sign, operand):
                return self._operate(sign, self._value(operand, scope))
            case ast.BoolOp(joiner, operands):
                for operand in operands:
                    if bool(result := self._value(operand, scope)) == isinstance(joiner, ast.Or):
                        break
                return result
            case ast.Compare(first, comparisons, others):
                before = self._value(first, scope)
                for comparison, other in zip(comparisons, others, strict=True):
                    after = self._value(other, scope)
                    if not self._operate(comparison, before, after):
                        return False
                    before = after
                return True
            case ast.IfExp(test, body, orelse):
                return self._value(body if self._value(test, scope) else orelse, scope)
            case ast.Subscript(container, key):
                return self._apply(operator.getitem, *self._values([container, key], scope))
            case ast.Slice(lower, upper, step):
                return self._apply(slice, *self._values([lower, upper, step], scope))
            case ast.JoinedStr(parts):
                return self._apply("".join, self._values(parts, scope))
            case ast.FormattedValue(shown, -1, specification):
                places = self._value(specification, scope) or ""
                return self._apply(formatted, self._value(shown, scope), places)
            case ast.Attribute(owner, name):
                return self._member(self._value(owner, scope), name)
            case ast.Lambda(parameters, body):
                return self._define(parameters, [ast.Return(body)], scope)
            case ast.Call(callee, arguments, keywords) if all(word.arg for word in keywords):
                function = self._value(callee, scope)
                if not isinstance(function, _Function):
                    raise ProgramError("something other than a function was called")
                positional = self._values(arguments, scope)
                options = {str(word.arg): self._value(word.value, scope) for word in keywords}
                return function.call(*positional, **options)
        raise _not_offered(node)

    def _values(self, nodes: Sequence[ast.expr | None], scope: Scope) -> list[Any]:
        values: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values += self._apply(list, self._value(node.value, scope))
            else:
                values.append(self._value(node, scope))
        return values

    def _operate(self, op: ast.AST, *operands: Any) -> Any:
        if type(op) not in OPERATORS:
            raise _not_offered(op)
        return self._apply(OPERATORS[type(op)], *operands)

    def _collect(
        self, kind: type, item: ast.expr, loops: Sequence[ast.comprehension], scope: Scope
    ) -> Any:
        inner = scope.new_child()

        def items(depth: int) -> Iterator[Any]:
            if depth == len(loops):
                yield self._value(item, inner)
                return
            for _ in self._turns(loops[depth], inner):
                if all(self._value(test, inner) for test in loops[depth].ifs):
                    yield from items(depth + 1)

        return self._apply(kind, list(items(0)))

    def _member(self, owner: Any, name: str) -> _Function:
        if isinstance(owner, _Module) and name in MODULES[owner.name]:
            return self._function(MODULES[owner.name][name])
        if name in METHODS.get(type(owner), ()):
            return self._function(METHODS[type(owner)][name], owner)
        raise ProgramError(f".{name} is not offered")


def _not_offered(node: ast.AST) -> ProgramError:
    return ProgramError(f"this use of {type(node).__name__} is not offered")
