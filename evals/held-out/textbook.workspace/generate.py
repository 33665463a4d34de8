"""Writes the long files of this workspace."""
from pathlib import Path


def write(path, lines):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("\n".join(lines) + "\n")


surnames = "Abara Bellamy Castell Dunmore Eklund Farrow Gallo Hestad Imrie Jarosz Kovel Lacroix".split()
given = "Anneke Bruno Carys Devi Emil Freya Goran Hana Ivo Juno Kit Lena".split()
topics = "Rates of change|Field measurements|A simple model|Long records|Thresholds|Forms and processes|Evidence from maps".split("|")
places = "upland basins|cold regions|the tropics|young mountains|old plains|island arcs|rift valleys".split("|")
bib = []
for i in range(49):
    kind = "book" if i % 5 == 1 else "inproceedings" if i % 8 == 4 else "article"
    venue = {"book": "publisher = {Harrow House}", "inproceedings": "booktitle = {Meeting on Earth Surfaces}"}
    bib += [
        f"@{kind}{{src{100 + i},",
        f"  author = {{{surnames[i * 5 % 12]}, {given[i * 7 % 11]}}},",
        f"  title = {{{topics[i % 7]} in {places[i // 7]}}},",
        f"  {venue.get(kind, 'journaltitle = {Landform Letters}')},",
        f"  year = {{{1964 + i * 23 % 59}}},",
        "}",
        "",
    ]
write("refs.bib", bib[:-1])

chapters = "weathering hillslopes sediment rivers deltas coasts glaciers deserts karst".split()
write("errata/readers.csv", ["reader,name,country"] + [
    f"R{210 + i * 3},{given[i * 5 % 12]} {surnames[i]},{['UK', 'NZ', 'CA', 'IE', 'ZA'][i % 5]}" for i in range(12)
])
turns = [2, 9, 7, 0, 5, 7, 11, 2, 3, 8, 7, 1, 9, 4, 7, 6, 2, 10, 7]
kinds = ["spelling", "wrong unit", "unclear sentence", "wrong number", "punctuation"]
write("errata/reports.csv", ["report,reader,chapter,kind,state"] + [
    f"E{1001 + i},R{210 + turns[i % 19] * 3},{chapters[i * 4 % 9]},{kinds[i * 3 % 5]},{'open' if i % 7 == 3 else 'fixed'}"
    for i in range(264)
])

log = ["This is LuaHBTeX, Version 1.17.0", "(./book.tex", "Document Class: book"]
for number, chapter in enumerate(chapters):
    log += [f"(./chapters/{chapter}.tex", f"Chapter {number + 1}."]
    for page in range(1 + number * 30, 31 + number * 30):
        if page % 7 == 3:
            log.append(f"Overfull \\hbox ({1 + page % 9}.{page % 83}pt too wide) in paragraph on page {page}")
        if page % 11 == 5:
            log.append(f"Underfull \\vbox (badness {1000 + page * 29}) has occurred while \\output is active")
        if page == 152:
            log.append("LaTeX Warning: Reference `tab:udden' on page 152 undefined on input line 4.")
        log.append(f"[{page}]")
    log.append(")")
log += ["LaTeX Warning: There were undefined references.", ")", "Output written on book.pdf (270 pages)."]
write("build/book.log", log)
