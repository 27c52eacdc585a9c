"""Runs the array benchmarks, and writes each table into its page of docs/benchmarks as soon as it is done.

A module in this folder takes part by having `TABLES`. A page has a table between the lines `<!-- table NAME -->` and
`<!-- end -->`. This needs Linux, GNU `time`, a release build, and benches/arrays/requirements.txt.
"""

import argparse
import importlib
import os
import re
import subprocess
import sys
import tempfile
import time
import traceback
from dataclasses import replace
from pathlib import Path

from harness import CORES, Bench, Table, log

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
FAILED = "**failed**"


def find_tables() -> dict[str, Table]:
    tables: dict[str, Table] = {}
    for path in sorted(HERE.glob("*.py")):
        if re.search(r"^TABLES\b", path.read_text(), re.MULTILINE):
            try:
                tables |= {table.name: table for table in importlib.import_module(path.stem).TABLES}
            except ImportError as error:
                log(f"the tables of {path.name} are left out: {error}")
    return tables


def measure(table: Table, bench: Bench, wanted: str) -> list[list[str]]:
    """The rows of the cases whose labels hold `wanted`. A case that fails costs only its own row."""
    rows = []
    for label, case in table.cases.items():
        if wanted.lower() not in label.lower():
            continue
        start = time.monotonic()
        with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
            try:
                cells = case(replace(bench, folder=Path(folder)))
            except Exception:
                traceback.print_exc()
                cells = [FAILED]
        rows.append([label, *cells, *[""] * (len(table.columns) - len(cells) - 1)])
        log(f"{table.name}, after {time.monotonic() - start:.0f} s: {' | '.join(rows[-1])}")
    return rows


def conditions(bench: Bench) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    system = subprocess.check_output(
        ["findmnt", "--noheadings", "--output=FSTYPE", "--target", bench.folder], text=True
    )
    return (
        f"Measured on {CORES} cores ({model[1] if model else os.uname().machine}), {memory:.0f} GiB, {system.strip()}."
    )


def markdown(table: Table, rows: list[list[str]], bench: Bench) -> str:
    lines = ["| " + " | ".join(cells) + " |" for cells in [list(table.columns), *rows]]
    lines.insert(1, "|---" * len(table.columns) + "|")
    return "\n".join([*lines, "", conditions(bench)])


def place_of(name: str, pages: Path) -> tuple[Path, re.Match[str]]:
    """The page that has a table, and the text between its markers."""
    for page in sorted(pages.glob("*.md")):
        if found := re.search(rf"<!-- table {re.escape(name)} -->(.*?)<!-- end -->", page.read_text(), re.DOTALL):
            return page, found
    raise SystemExit(f"no page in {pages} has the markers of the table `{name}`")


def write(name: str, text: str, pages: Path) -> None:
    page, found = place_of(name, pages)
    page.write_text(f"{found.string[: found.start(1)]}\n\n{text}\n\n{found.string[found.end(1) :]}")


def parse_arguments(tables: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="on the disk to measure; the arrays are removed afterwards")
    parser.add_argument("tables", nargs="*", metavar="table", help=f"default: all of {', '.join(tables)}")
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/outcore")
    parser.add_argument("--machine", default="host", help="a built-in machine, or the absolute path of a file")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer-seconds", type=float, default=12, help="a peer starts no more runs after this; 0: none")
    parser.add_argument("--pages", type=Path, help="where to write; by default docs/benchmarks, unless it is a trial")
    parser.add_argument("--scale", type=float, default=1, help="a trial, on this share of each array")
    parser.add_argument("--case", default="", help="a trial, of the cases whose labels hold this text")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(tables):
        parser.error(f"there is no table {', '.join(unknown)}; there are {', '.join(tables)}")
    if not options.pages and options.scale == 1 and not options.case:
        options.pages = ROOT / "docs/benchmarks"
    return options


def main() -> int:
    tables = find_tables()
    options = parse_arguments(list(tables))
    chosen = [tables[name] for name in options.tables or tables]
    for table in chosen if options.pages else []:
        place_of(table.name, options.pages)

    failures, folder, binary = 0, options.folder.resolve(), options.binary.resolve()
    bench = Bench(folder, binary, options.machine, options.rounds, options.peer_seconds, options.scale)
    bench.measure_host()
    for table in chosen:
        rows = measure(table, bench, options.case)
        failures += sum(FAILED in row for row in rows)
        text = markdown(table, rows, bench)
        print(f"{table.name}\n\n{text}\n", flush=True)
        if options.pages:
            write(table.name, text, options.pages)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
