"""Run benchmark suites, and put their tables in the manual."""

import argparse
import pkgutil
import re
from importlib import import_module
from pathlib import Path

from threadpoolctl import threadpool_info

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"
SUITES = [module.name for module in pkgutil.iter_modules([str(HERE / "suites")])]


def publish(suite, tables, keeps_others):
    """Put the tables in the suite's section of the page, which lies between two comments."""
    opening, closing = f"<!-- {suite} -->\n", f"<!-- /{suite} -->"
    path = DOCS / ("papers.md" if suite == "papers" else "benchmarks.md")
    page = path.read_text(encoding="utf-8")
    if opening not in page:
        page += f"\n{opening}{closing}\n"
    before, old, after = re.split(f"{opening}|{closing}", page)
    texts = re.split("^(?=### )", old, flags=re.MULTILINE)[1:] if keeps_others else []
    texts += [table.markdown() for table in tables]
    by_title = {text.partition("\n")[0]: text.rstrip() + "\n\n" for text in texts}
    path.write_text(f"{before}{opening}{''.join(by_title.values())}{closing}{after}", "utf-8")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--only", default="", help="run only the tables whose function has this")
    parser.add_argument("--write", action="store_true", help="update the manual's tables")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"unknown suite {', '.join(unknown)}; choose from {', '.join(SUITES)}")
    if not options.data.is_dir():
        parser.error(f"{options.data} is not a folder; docs/benchmarks.md lists what goes in it")

    for name in options.suites or SUITES:
        suite = import_module(f"benchmarks.suites.{name}")
        blas = {f"{x.get('architecture')} x {x['num_threads']}" for x in threadpool_info()}
        print(f"\n== {name} (thread pools: {', '.join(sorted(blas))})")
        tables = [make(options.data) for make in suite.TABLES if options.only in make.__name__]
        if options.write and (tables := [table for table in tables if table]):
            publish(name, tables, keeps_others=bool(options.only))


if __name__ == "__main__":
    main()
