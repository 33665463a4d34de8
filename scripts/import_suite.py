#!/usr/bin/env python3
"""Turns a public data set into a suite for `windlass eval`. It runs none of the data's Python.

The tasks are shuffled by the seed, so `--count 10` and `--skip 10 --count 10` share none.
"""

import argparse
import hashlib
import json
import re
import shutil
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

Toml = str | float | list["Toml"] | dict[str, "Toml"]

PASSED = "All tests passed."
TEST = "test_solution.py"
TEST_HEAD = """\
import faulthandler

from solution import *

faulthandler.dump_traceback_later(10, exit=True)  # Ends an endless loop.
"""


class Unusable(Exception):
    """The data or the command line is wrong."""


@dataclass
class Case:
    name: str
    keys: dict[str, Toml]
    database: Path | None = None


def records(file: Path, *fields: str) -> Iterator[dict[str, str]]:
    """These fields of each line of a JSON Lines file."""
    data = file.read_bytes()
    text = data.decode(json.detect_encoding(data))
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except ValueError as error:
            raise Unusable(f"{file}:{number}: this is not JSON: {error}") from error
        for field in fields:
            if not isinstance(record, dict) or not isinstance(record.get(field), str):
                raise Unusable(f"{file}:{number}: there is no text in the field `{field}`")
        yield {field: record[field] for field in fields}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def humanevalfix(file: Path) -> Iterator[Case]:
    fields = "task_id", "prompt", "buggy_solution", "canonical_solution", "test", "entry_point"
    for task in records(file, *fields):
        test = f'{TEST_HEAD}\n\n{task["test"].strip()}\nprint("{PASSED}")\n'
        buggy, fixed = (task["prompt"].lstrip() + task[key] for key in fields[2:4])
        # -B, since Python takes stale bytecode for an edit of the same size in the same second.
        run = f"python3 -B {TEST}"
        keys: dict[str, Toml] = {
            "task": f"{task['entry_point']} in solution.py has a bug, and {TEST} fails. "
            "Fix the function, and leave the test as it is.",
            "verify": run,
            # The last line shows that the test ran to its end, which exit 0 does not.
            "checks": [{"unchanged": TEST}, {"command": f"{run} | grep -F '{PASSED}'"}],
            "reference": [
                {"tool": "read_file", "args": {"path": "solution.py"}},
                {"tool": "write_file", "args": {"path": "solution.py", "content": fixed}},
                {"answer": "Fixed."},
            ],
            "files": {"solution.py": buggy, TEST: test},
            "check_files": {TEST: test},
        }
        yield Case(re.sub(r"\W+", "-", task["task_id"].lower()), keys)


def spider(folder: Path) -> Iterator[Case]:
    for task in records(folder / "questions.jsonl", "db", "question", "gold"):
        name, gold = task["db"], task["gold"].strip().rstrip(";")
        file = folder / f"{name}.sqlite"
        if not re.fullmatch(r"[\w-]+", name) or not file.is_file():
            raise Unusable(f"there is no database `{name}.sqlite` in {folder}")
        with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as db:
            try:
                value = only_value(db, gold)
                judging = None if value is None else judge(db, value, task["question"])
            except sqlite3.Error as error:
                raise Unusable(f"{file}: {error}, in: {gold}") from error
        if judging is None:
            continue
        checks, wrong_answers = judging
        keys: dict[str, Toml] = {
            "task": f"{task['question'].strip()}\nAnswer from the database, with just the value.",
            "workspace": name,
            "db": [file.name],
            "checks": [*checks, {"answer_chars_at_most": 400}, {"unchanged": file.name}],
            "reference": [{"tool": "query_sql", "args": {"sql": gold}}, {"answer": str(value)}],
            "wrong_answers": [task["question"], *wrong_answers],
        }
        # Spider words most queries twice. One name for both keeps them out of two selections.
        yield Case(f"{name}-{digest(''.join(gold.lower().split()))[:8]}", keys, file)


def only_value(db: sqlite3.Connection, gold: str) -> str | float | None:
    """The query's result, if that is one value, and no tie at its `LIMIT 1` decides which."""
    rows = db.execute(gold).fetchmany(2)
    if len(rows) != 1 or len(rows[0]) != 1 or not isinstance(rows[0][0], str | int | float):
        return None
    if ranked := re.fullmatch(r"(?is)(.*\border\s+by\b.*)\blimit\s+1\s*", gold):
        for order in "ASC", "DESC":
            if db.execute(f"{ranked[1]}, 1 {order} LIMIT 1").fetchall() != rows:
                return None
    value: str | float = rows[0][0]
    return value if str(value).strip() else None


def judge(
    db: sqlite3.Connection, value: str | float, question: str
) -> tuple[list[Toml], list[str]] | None:
    """Checks that take this value alone, and answers that they must reject.

    There are none if the question holds the value, since repeating it would pass.
    """
    if not isinstance(value, str) or re.fullmatch(r"-?\d+(\.\d+)?", value):
        number = float(value)
        asked = [float(it) for it in re.findall(r"\d+(?:\.\d+)?", question)]
        other = max([abs(number), *asked]) + 20
        return None if number in asked else ([{"answer_number": number}], [f"{value} or {other}"])
    if value.lower() in question.lower():
        return None
    checks: list[Toml] = [{"answer_matches": f"(?i){whole(value)}"}]
    known = f"{question}\n{value}"
    rivals = sorted(it for it in neighbours(db, value) if not mentions(known, it))
    if rivals:
        # In another case, a short value such as the code `AD` is an ordinary word.
        patterns = (whole(it) if len(it) < 5 else f"(?i:{whole(it)})" for it in rivals)
        checks.append({"answer_lacks": "|".join(patterns)})
    return checks, [f"{value} or {rival}" for rival in rivals[:1]]


def neighbours(db: sqlite3.Connection, value: str) -> set[str]:
    """The texts of each column that holds `value`."""
    columns = db.execute(
        "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
        " WHERE t.type = 'table'"
    )
    found: set[str] = set()
    for names in columns.fetchall():
        table, column = ('"' + name.replace('"', '""') + '"' for name in names)
        cells = {cell for (cell,) in db.execute(f"SELECT {column} FROM {table}")}
        if value in cells:
            found |= {cell for cell in cells if isinstance(cell, str) and re.search(r"\w", cell)}
    return found


def mentions(text: str, value: str) -> bool:
    return bool(re.search(rf"(?ai)(?<!\w){re.escape(value.strip())}(?!\w)", text))


def whole(text: str) -> str:
    """A pattern of Rust's `regex` for `text`, where it is not part of a longer word."""
    text = text.strip()
    start, end = (r"(?-u:\b)" if re.match(r"(?a)\w", it) else "" for it in (text[0], text[-1]))
    return start + re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text) + end


def toml(value: Toml) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{toml(key)} = {toml(it)}" for key, it in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


SETS: dict[str, tuple[Callable[[Path], Iterator[Case]], str]] = {
    "humanevalfix": (
        humanevalfix,
        (
            "From HumanEvalFix (Muennighoff et al., OctoPack; bigcode-project/octopack), under the "
            "MIT licence. Its authors wrote the bugs."
        ),
    ),
    "spider": (
        spider,
        (
            "Adapted from Spider (Yu et al., Yale), under CC BY-SA 4.0, which holds for these cases "
            "too. Its authors wrote the questions and the queries."
        ),
    ),
}


def write(kind: str, source: Path, out: Path, seed: int, skip: int, count: int | None) -> str:
    if out.exists() and any(out.iterdir()):
        raise Unusable(f"{out} is not empty; name a new folder")
    read, credit = SETS[kind]
    named = {case.name: case for case in read(source)}
    cases = sorted(named.values(), key=lambda case: digest(f"{seed} {case.name}"))[skip:][:count]
    if len(cases) < (count or 1):
        raise Unusable(f"{source} has {len(named)} usable tasks, too few for this selection")
    out.mkdir(parents=True, exist_ok=True)
    selection = f"{len(cases)} of {len(named)} usable tasks, with --seed {seed} --skip {skip}"
    (out / "README.md").write_text(f"# {kind}\n\n{credit}\n\n{selection}.\n", "utf-8")
    for case in cases:
        keys: dict[str, Toml] = {"family": kind, "max_steps": 12, **case.keys}
        lines = "".join(f"{key} = {toml(value)}\n" for key, value in keys.items())
        (out / f"{case.name}.toml").write_text(f"# {credit}\n{lines}", "utf-8")
        if case.database:
            shared = out / f"{case.database.stem}.workspace"
            shared.mkdir(exist_ok=True)
            shutil.copyfile(case.database, shared / case.database.name)
    return f"{out}: {selection}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=SETS)
    parser.add_argument("source", type=Path, help="HumanEvalFix's JSON Lines, or Spider's folder")
    parser.add_argument("out", type=Path, help="a new or empty folder for the suite")
    parser.add_argument("--count", type=int, help="how many tasks to take (default: all)")
    parser.add_argument("--skip", type=int, default=0, help="how many to pass over first")
    parser.add_argument("--seed", type=int, default=0, help="chooses the order (default: 0)")
    args = parser.parse_args()
    if args.skip < 0 or (args.count is not None and args.count < 1):
        parser.error("--count must be at least 1, and --skip at least 0")
    try:
        print(write(args.kind, args.source, args.out, args.seed, args.skip, args.count))
    except (Unusable, OSError, UnicodeError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
