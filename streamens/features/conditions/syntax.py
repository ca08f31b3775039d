"""From a condition's words to a tree whose parts fit together."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from streamens.errors import suggest
from streamens.features.conditions.tokens import Mistake, Token, tokens

MAX_DEPTH = 32  # of brackets and signs; far inside Python's own limit on recursion
ORDERINGS = ("<", "<=", ">", ">=")
TEXT_TESTS = ("contains", "starts_with", "ends_with")
FUNCTIONS = ("abs", *TEXT_TESTS)

# What a part stands for. A field can be any of the others, and a condition counts as 1 or 0.
CONDITION, NUMBER, TEXT, FIELD = "a condition", "a number", "text", "a field"
NUMERIC = (NUMBER, FIELD, CONDITION)
LOGICAL = (CONDITION, FIELD)


class Node(NamedTuple):
    operation: str
    sort: str
    at: int
    parts: tuple["Node", ...] = ()
    text: str = ""  # a literal as written, a field's name, or the signs between the parts of arithmetic

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()


def parse(source: str, sorts: tuple[str, ...] = LOGICAL) -> Node:
    """Raises Mistake."""
    parser = _Parser(tokens(source))
    tree = parser.either()
    parser.expect("end", "an operator or the end")
    return _need(tree, sorts)


def _need(node: Node, sorts: tuple[str, ...]) -> Node:
    if node.sort not in sorts:
        raise Mistake(f"expected {sorts[0]} here, not {node.sort}", node.at)
    return node


def _negated(node: Node) -> Node:
    return Node("not", CONDITION, node.at, (_need(node, LOGICAL),))


def _compared(left: Node, sign: str, right: Node) -> Node:
    if sign in ORDERINGS:
        return Node(sign, CONDITION, left.at, (_need(left, NUMERIC), _need(right, NUMERIC)))
    if TEXT in (left.sort, right.sort) and FIELD not in (left.sort, right.sort):
        raise Mistake("text can only be compared with a field", (right if right.sort == TEXT else left).at)
    equal = Node("in", CONDITION, left.at, (left, right) if left.sort == FIELD else (right, left))
    return equal if sign == "==" else _negated(equal)


class _Parser:
    """Recursive descent: one method for each level of precedence, the loosest first."""

    def __init__(self, words: list[Token]) -> None:
        self._ahead = words[::-1]
        self._depth = 0

    def take(self, *kinds: str) -> Token | None:
        return self._ahead.pop() if self._ahead[-1].kind in kinds else None

    def expect(self, kind: str, wanted: str) -> Token:
        if word := self.take(kind):
            return word
        raise self._unexpected(wanted)

    def _unexpected(self, wanted: str) -> Mistake:
        word = self._ahead[-1]
        found = "the end" if word.kind == "end" else repr(word.text[:30])
        return Mistake(f"expected {wanted}, found {found}", word.at)

    def _nested(self, level: Callable[[], Node]) -> Node:
        if self._depth == MAX_DEPTH:
            raise Mistake(f"a condition can be nested at most {MAX_DEPTH} deep", self._ahead[-1].at)
        self._depth += 1
        node = level()
        self._depth -= 1
        return node

    def either(self) -> Node:
        return self._joined("or", lambda: self._joined("and", self._negation))

    def _joined(self, word: str, level: Callable[[], Node]) -> Node:
        parts = [level()]
        while self.take(word):
            parts.append(level())
        if len(parts) == 1:
            return parts[0]
        return Node(word, CONDITION, parts[0].at, tuple(_need(part, LOGICAL) for part in parts))

    def _negation(self) -> Node:
        return _negated(self._nested(self._negation)) if self.take("not") else self._comparison()

    def _comparison(self) -> Node:
        left = self._sum()
        if self.take("is"):
            opposite = self.take("not")
            self.expect("missing", "the word missing")
            test = Node("missing", CONDITION, left.at, (_need(left, (FIELD, NUMBER, CONDITION)),))
            return _negated(test) if opposite else test
        if self.take("not"):
            self.expect("in", "the word in")
            return _negated(self._membership(left))
        if self.take("in"):
            return self._membership(left)
        return self._chain(left)

    def _chain(self, left: Node) -> Node:
        """`a < b`, or a range such as `a < b <= c`."""
        if not (sign := self.take("==", "!=", *ORDERINGS)):
            return left
        middle = self._sum()
        test = _compared(left, sign.kind, middle)
        if sign.kind in ORDERINGS and (second := self.take(*ORDERINGS)):
            # The middle is evaluated twice, which would double the work at each level of nesting.
            if any(node.sort == CONDITION and node.parts for node in middle.walk()):
                raise Mistake("the middle of a range cannot hold a condition", middle.at)
            return Node("and", CONDITION, left.at, (test, _compared(middle, second.kind, self._sum())))
        return test

    def _membership(self, left: Node) -> Node:
        closer = ")" if self.take("(") else self.expect("[", "a list such as [1, 2]") and "]"
        choices = [self._literal()]
        while self.take(",") and self._ahead[-1].kind != closer:
            choices.append(self._literal())
        self.expect(closer, f"a comma or {closer}")
        if _need(left, (FIELD, NUMBER, CONDITION)).sort != FIELD:
            choices = [_need(choice, NUMERIC) for choice in choices]
        return Node("in", CONDITION, left.at, (left, *choices))

    def _literal(self) -> Node:
        node = self._signed()
        if node.operation != "literal":
            raise Mistake("a list holds numbers and quoted text only", node.at)
        return node

    def _sum(self) -> Node:
        return self._arithmetic("+-", lambda: self._arithmetic("*/%", self._signed))

    def _arithmetic(self, allowed: str, level: Callable[[], Node]) -> Node:
        parts, signs = [level()], ""
        while sign := self.take(*allowed):
            signs += sign.kind
            parts.append(level())
        if not signs:
            return parts[0]
        return Node("arithmetic", NUMBER, parts[0].at, tuple(_need(part, NUMERIC) for part in parts), signs)

    def _signed(self) -> Node:
        if not (minus := self.take("-")):
            return self._atom()
        if number := self.take("number"):
            return Node("literal", NUMBER, minus.at, text=f"-{number.text}")
        return Node("minus", NUMBER, minus.at, (_need(self._nested(self._signed), NUMERIC),))

    def _atom(self) -> Node:
        if self.take("("):
            inner = self._nested(self.either)
            self.expect(")", "an operator or )")
            return inner
        if word := self.take("number", "text"):
            return Node("literal", NUMBER if word.kind == "number" else TEXT, word.at, text=word.text)
        if word := self.take("true", "false"):
            return Node("literal", CONDITION, word.at, text="1" if word.kind == "true" else "0")
        if word := self.take("field"):
            return self._call(word) if self.take("(") else Node("field", FIELD, word.at, text=word.text)
        if word := self.take("missing"):
            raise Mistake("write `is missing` or `is not missing`", word.at)
        raise self._unexpected("a field, a number or quoted text")

    def _call(self, name: Token) -> Node:
        if name.text not in FUNCTIONS:
            raise Mistake(f"unknown function {name.text!r}. {suggest(name.text, FUNCTIONS)}", name.at)
        argument = self._nested(self.either)
        if name.text in TEXT_TESTS:
            self.expect(",", "a comma, then the text to look for")
            wanted = self.expect("text", "quoted text")
            node = Node(name.text, CONDITION, name.at, (_need(argument, (FIELD,)),), wanted.text)
        else:
            node = Node(name.text, NUMBER, name.at, (_need(argument, NUMERIC),))
        self.expect(")", ")")
        return node
