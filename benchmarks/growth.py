"""Ledgers of several sizes. All are filled first and then measured back to back, because a shared host drifts."""

import os
import statistics
import subprocess
import time
from pathlib import Path

import psutil

import whodid
from benchmarks import ingest, load, workload
from benchmarks.report import MB, SMALL_QUERIES, Row
from benchmarks.workload import Lane

_TURNS = 3


def measure(scratch: Path, large: int) -> dict:
    ledgers = []
    for size in sorted({10_000, 100_000, min(1_000_000, large), large}):
        folder, crowd = workload.found(scratch / f"growth-{size}"), Lane(2)
        workload.fill(folder, crowd, size)
        ledgers.append((folder, size, crowd))
    os.sync()  # Or the kernel's writing of all that would be timed too.
    sizes = [{"entries": one[1], **_at_this_size(*one)} for one in ledgers]
    before = load.verify_rate()
    seconds, peak = load.watched([*load.COMMAND, "verify", "--ledger", str(folder)])
    v = (before + load.verify_rate()) / 2
    found = {"sizes": sizes, "verify_per_s": _size(folder) / seconds, "verify_bytes": peak, "v": v}
    return found | {"ingest_ratio": ingest_ratio(folder, ledgers[1][0])}


def ingest_ratio(large: Path, usual: Path) -> float:
    """The median of several turns."""
    with load.serving(large) as (slower, _), load.serving(usual) as (faster, _):
        turns = range(1000, 1000 + 10 * _TURNS, 10)
        return statistics.median(ingest.batched(slower, seed) / ingest.batched(faster, seed) for seed in turns)


def targets(found: dict, v: float) -> list[Row]:
    small, large = found["sizes"][0], found["sizes"][-1]
    at = f"{large['entries']:,}"
    rows = [
        (f"Ingest at {at} against 100,000", found["ingest_ratio"], "x", "≥", 0.85),
        (f"Full `verify` at {at}", found["verify_per_s"] / found["v"], " V", "≥", 1),
        ("Its memory, all processes", found["verify_bytes"] / MB, " MB", "≤", 500),
    ]
    for query in SMALL_QUERIES:
        rows.append((f"A small `{query}` over HTTP at {at}", large[f"{query}_s"] * 1000, " ms", "≤", 10))
        rows.append(("The same, against 10,000", large[f"{query}_s"] / small[f"{query}_s"], "x", "≤", 2))
    return [
        *rows,
        (f"A small `blame` from the shell at {at}", large["shell_blame_s"] * 1000, " ms", "≤", 300),
        (f"Server start at {at} against 10,000", large["start_s"] / small["start_s"], "x", "≤", 2),
        (f"Server memory at {at}, all processes", large["server_bytes"] / MB, " MB", "≤", 500),
        ("Disk for each event, with all indexes", large["disk_bytes_per_event"], " bytes", "≤", 1500),
    ]


def _at_this_size(folder: Path, seed: int, crowd: Lane) -> dict:
    lines, first, last = workload.relay(Lane(seed + 50), 3)
    found = {"disk_bytes_per_event": (folder / "ledger.db").stat().st_size / _size(folder)}
    began = time.perf_counter()
    with load.serving(folder) as (url, pid), whodid.connect(url, workload.key_of("auditor")) as ledger:
        ledger.ask("ledger")
        found["start_s"] = time.perf_counter() - began
        ledger.post_batch(lines)
        small = {
            "blame": {"target": last},
            "impact": {"target": first},
            "find": {"ref": ledger.ask("show", target=crowd.last["outcome"])["ref"]},
            "receipt": {"target": last},
        }
        for query, parameters in small.items():
            found[f"{query}_s"] = load.median_seconds(lambda: ledger.ask(query, **parameters), 41)  # noqa: B023
        found["batched_per_s"] = ingest.batched(url, seed + 100)
        found["server_bytes"] = load.memory(psutil.Process(pid))
    shell = [*load.COMMAND, "blame", last, "--ledger", str(folder)]
    return found | {
        "shell_blame_s": load.median_seconds(lambda: subprocess.run(shell, check=True, capture_output=True))
    }


def _size(folder: Path) -> int:
    with whodid.connect(folder) as ledger:
        return ledger.ask("ledger")["size"]
