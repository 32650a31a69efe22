"""One run that measures the product, this machine's limit and the peers. It writes figures.json and a plot.

A part is a module with `measure` and, if it has any, `targets`.
"""

import argparse
import compileall
import importlib
import json
import os
import platform
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import apsw

from benchmarks import load, report

_SHORT = ("peers", "ingest", "calls", "cold_start", "retired", "content", "verifying", "nodes", "growth")


def main() -> None:
    options = _options()
    options.out.mkdir(exist_ok=True)
    for source in ("ledger", "api", "cli"):  # As an install does, so that no process that is timed compiles.
        compileall.compile_dir(Path(__file__).parent.with_name(source), quiet=1)
    machine = f"{os.cpu_count()} cores, Python {platform.python_version()}, SQLite {apsw.sqlite_lib_version()}"
    figures: dict = {"machine": machine, "verify_per_s": {}}
    rows, failed = [], []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = scratch
        parts = _parts(options, Path(scratch))
        if unknown := set(options.only) - parts.keys():
            raise SystemExit(f"there is no part {min(unknown)!r}; choose from {', '.join(parts)}")
        for name in options.only or (_SHORT if options.short else parts):
            try:
                rows += _run(name, parts[name], figures)
            except Exception:  # The other parts' figures are still worth having.
                traceback.print_exc()
                failed.append(name)
            (options.out / "figures.json").write_text(json.dumps(figures, indent=1))
    print(report.table(rows + report.against_peers(figures)), *figures.get("attacks", ()), sep="\n")
    if figures.keys() >= {"ingest", "peers", "growth"}:
        report.plot(figures, options.out / "performance.png")
    if failed:
        raise SystemExit(f"these parts failed: {', '.join(failed)}")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--short", action="store_true", help=f"small sizes, and only {', '.join(_SHORT)}")
    parser.add_argument("--peers", default=".venv-peers/bin/python", help="the Python of the peers' own environment")
    parser.add_argument("--large", type=int, help="entries in the largest ledger")
    parser.add_argument("--megabytes", type=int, help="of spans to import")
    parser.add_argument("--out", type=Path, default=Path("bench-results"))
    parser.add_argument("only", nargs="*", help="parts to run; all by default")
    return parser.parse_args()


def _parts(options: argparse.Namespace, scratch: Path) -> dict[str, tuple]:
    """Each with the arguments of its `measure`."""
    short = options.short
    return {
        "peers": (options.peers,),
        "ingest": (scratch,),
        "calls": (scratch,),
        "cold_start": (scratch,),
        "retired": (scratch,),
        "content": (scratch, 20_000 if short else 200_000),
        "verifying": (scratch,),
        "lineage": (scratch,),
        "integrations": (),
        "hooks": (scratch,),
        "stores": (24_000 if short else 60_000,),
        "nodes": (scratch, 2400 if short else 9600),
        "importing": (options.megabytes or (40 if short else 1000),),
        "lines": (),
        "inputs": (scratch,),
        "trust": (scratch,),
        "attacks": (),
        "origins": (scratch,),
        "commands": (scratch,),
        "endpoints": (scratch,),
        "growth": (scratch, options.large or (300_000 if short else 5_000_000)),
    }


def _run(name: str, arguments: tuple, figures: dict) -> list[report.Row]:
    """Adds one part to `figures`, and returns its rows."""
    part, began = importlib.import_module(f"benchmarks.{name}"), time.monotonic()
    before = load.verify_rate()
    # Each in a new process, as the peers are: otherwise it would collect garbage among every SDK's objects.
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        found = figures[name] = fresh.submit(part.measure, *arguments).result()
    v = figures["verify_per_s"][name] = (before + load.verify_rate()) / 2  # A shared host drifts.
    print(name, json.dumps(found), f"V = {v:,.0f}/s, in {time.monotonic() - began:.0f} s", flush=True)
    return part.targets(found, v) if hasattr(part, "targets") else []


if __name__ == "__main__":
    main()
