"""Prints the glossary chapter, from back/terms.txt."""
from pathlib import Path


def parse(text):
    entries = []
    for line in text.splitlines():
        if line.strip() and not line.startswith("#"):
            term, definition = line.split(":", 1)
            entries.append((term.strip(), definition.strip()))
    return entries


def render(text):
    return [f"\\item[{term}] {definition}" for term, definition in sorted(parse(text))]


if __name__ == "__main__":
    terms = Path(__file__).resolve().parent.parent / "back" / "terms.txt"
    print("\\chapter{Glossary}", "\\begin{description}", *render(terms.read_text()), "\\end{description}", sep="\n")
