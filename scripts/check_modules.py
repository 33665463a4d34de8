#!/usr/bin/env python3
"""Fails if modules of one crate depend on each other in a circle.

Usage: scripts/check_modules.py [CRATE_DIR...]; by default, every crate.

A module depends on the one that defines a name that it uses, however the name is re-exported.
Declaring a module or re-exporting from it is no dependency, and tests and comments do not count.
It reads paths, so it can't see a method that an `impl` block elsewhere adds to a type.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

Name = tuple[str, ...]

# Character literals, raw strings, strings and comments.
NOT_CODE = re.compile(
    r"""'(?:\\.|[^\\'])'|\br(#*)".*?"\1|"(?:\\.|[^\\"])*"|//[^\n]*""", re.DOTALL
)
INLINE_TESTS = re.compile(
    r"^#\[cfg\(test\)\]\nmod \w+ \{.*?^\}", re.DOTALL | re.MULTILINE
)
USE = re.compile(r"^ *(pub(?:\([^)]*\))? )?use ([^;]+);", re.MULTILINE)
PATH = re.compile(r"(?<![\w:.])(?:\w+::)*\w+")


@dataclass
class Module:
    """What a file brings into scope, and the paths that its code names."""

    imports: dict[str, Name]
    globs: list[Name]
    defined: set[str]
    used: set[Name]


def leaves(tree: str) -> Iterator[tuple[str, Name]]:
    """Each name that a `use` tree binds, with its path."""
    stack: list[Name] = [()]
    for item, mark in re.findall(r"([^{},]*)([{},]|$)", tree):
        text, _, alias = item.strip().partition(" as ")
        path = stack[-1] + tuple(part for part in text.split("::") if part)
        if mark == "{":
            stack.append(path)
        elif text:
            path = path[:-1] if path[-1] == "self" else path
            yield alias or path[-1], path
        if mark == "}":
            stack.pop()


def read(file: Path) -> Module:
    code = INLINE_TESTS.sub("", NOT_CODE.sub("", file.read_text(encoding="utf-8")))
    items = r"\b(?:fn|struct|enum|trait|type|const|static) (\w+)"
    module = Module({}, [], set(re.findall(items, code)), set())
    for is_public, tree in USE.findall(code):
        for name, path in leaves(tree):
            if name == "*":
                module.globs.append(path[:-1])
            else:
                module.imports[name] = path
            if not is_public:
                module.used.add(path)
    body = re.sub(r"\bpub\([^)]*\)|\bmod \w+;", "", USE.sub("", code))
    paths = (path for path in PATH.findall(body) if "::" in path or path[0].isupper())
    module.used.update(tuple(path.split("::")) for path in paths)
    return module


def load(crate: Path) -> dict[Name, Module]:
    modules: dict[Name, Module] = {}
    for file in sorted((crate / "src").rglob("*.rs")):
        name = file.relative_to(crate / "src").with_suffix("").parts
        if name[-1] != "tests":
            # Of `lib.rs` and `main.rs`, the first is the root.
            is_root = name[-1] in ("lib", "main", "mod")
            modules.setdefault(name[:-1] if is_root else name, read(file))
    return modules


def home(modules: dict[Name, Module], at: Name, path: Name) -> Name | None:
    """The module that defines what `path` means in `at`, unless it is another crate's."""
    if not path:
        return at
    first, rest, module = path[0], path[1:], modules[at]
    if first in ("crate", "self", "super"):
        return home(modules, {"crate": (), "self": at, "super": at[:-1]}[first], rest)
    if (*at, first) in modules:
        return home(modules, (*at, first), rest)
    if first in module.defined:
        return at
    if first in module.imports and module.imports[first][0] != first:
        return home(modules, at, module.imports[first] + rest)
    for glob in module.globs:
        source = (
            home(modules, at, glob) if glob[0] in ("crate", "self", "super") else None
        )
        if source is not None and first in modules[source].defined:
            return source
    return None


def circles(modules: dict[Name, Module]) -> Iterator[str]:
    """A line for each dependency that lies on a circle, with the names that make it."""
    edges: dict[Name, dict[Name, set[str]]] = {name: {} for name in modules}
    for name, module in modules.items():
        for path in module.used:
            target = home(modules, name, path)
            if target is not None and target != name:
                edges[name].setdefault(target, set()).add(path[-1])

    def reaches(start: Name, goal: Name) -> bool:
        seen, todo = {start}, [start]
        while todo:
            new = edges[todo.pop()].keys() - seen
            seen |= new
            todo += new
        return goal in seen

    for name, targets in edges.items():
        for target, names in sorted(targets.items()):
            if reaches(target, name):
                ends = ("::".join(end) or "crate" for end in (name, target))
                yield f"{' -> '.join(ends)}: {', '.join(sorted(names))}"


def main() -> int:
    root = Path(__file__).resolve().parent.parent
    crates = [Path(argument) for argument in sys.argv[1:]] or sorted(
        root.glob("crates/*")
    )
    lines: list[str] = []
    for crate in crates:
        lines += (f"{crate.name}: {line}" for line in circles(load(crate)))
    print("\n".join(lines) or f"no circle in {len(crates)} crates")
    return int(bool(lines))


if __name__ == "__main__":
    sys.exit(main())
