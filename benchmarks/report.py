"""The figures of one run, against their targets and as a picture."""

__lazy_modules__ = ["matplotlib.figure"]

from pathlib import Path

from matplotlib.figure import Figure

type Row = tuple[str, float, str, str, float]
"""The work, the measured ratio or amount, its unit, and the least (≥) or most (≤) that it may be."""

MB = 10**6
SMALL_QUERIES = ("blame", "impact", "find", "receipt")
_OURS, _OTHER, _THIRD = "#2457b3", "#8a94a3", "#d9480f"


def against_peers(figures: dict) -> list[Row]:
    """For the parts that ran. A shared host drifts, so a peer's figure is scaled by the V measured beside each."""
    rows, v, peers = [], figures["verify_per_s"], figures.get("peers")
    if peers and "ingest" in figures:
        times = figures["ingest"]["batched_per_s"] / v["ingest"] / (peers["tenuo"] / v["peers"])
        rows.append(("Batched ingest, against Tenuo's signed, durable appends", times, "x", "≥", 5))
    if peers and "lineage" in figures:
        for query, seconds in peers["semantica"].items():
            times = seconds * v["peers"] / (figures["lineage"][f"deep_{query}_s"] * v["lineage"])
            rows.append((f"`{query}` 600 deep, against Semantica", times, "x", "≥", 2))
    return rows


def table(rows: list[Row]) -> str:
    """In Markdown. Whether a target is met is worked out here, never typed."""
    lines = ["| Work | Measured | Target | |", "|---|---|---|---|"]
    for work, value, unit, sign, target in rows:
        met = value >= target if sign == "≥" else value <= target
        places = 0 if value >= 100 or type(value) is int else 1 if value >= 3 else 2
        shown = f"{value:,.{places}f}"
        lines.append(f"| {work} | {shown}{unit} | {sign} {target:,}{unit} | {'met' if met else '**missed**'} |")
    return "\n".join(lines)


def plot(figures: dict, path: Path) -> None:
    ingest, peers, sizes = figures["ingest"], figures["peers"], figures["growth"]["sizes"]
    drift = figures["verify_per_s"]["ingest"] / figures["verify_per_s"]["peers"]
    figure = Figure(figsize=(12, 3.4), layout="constrained")
    rates, flat, queries = figure.subplots(1, 3, width_ratios=(1.2, 1, 1))
    bars = {
        "Ed25519 checks, one core (V)": (figures["verify_per_s"]["ingest"], _THIRD),
        "whodid, HTTP batches": (ingest["batched_per_s"], _OURS),
        "whodid, 64 connections": (ingest["concurrent_per_s"], _OURS),
        "whodid, one connection": (ingest["single_per_s"], _OURS),
        "Tenuo, in process": (peers["tenuo"] * drift, _OTHER),
        "Obsigna, in process": (peers["obsigna"] * drift, _OTHER),
    }
    values, colours = zip(*bars.values(), strict=True)
    rates.bar_label(rates.barh(list(bars), values, color=colours), fmt="{:,.0f}", padding=3)
    rates.set(title="Signed, durable appends a second", xlim=(0, max(values) * 1.25), xticks=[])
    rates.invert_yaxis()
    entries = [size["entries"] for size in sizes]
    flat.semilogx(entries, ingested := [size["batched_per_s"] for size in sizes], "o-", color=_OURS)
    flat.set(title="Batched ingest, events a second", xlabel="entries in the log", ylim=(0, max(ingested) * 1.2))
    for query, marker in zip(SMALL_QUERIES, "os^d", strict=True):
        queries.semilogx(entries, [size[f"{query}_s"] * 1000 for size in sizes], f"{marker}-", label=query)
    queries.set(
        title="A small answer over HTTP, ms", xlabel="entries in the log", ylim=(0, queries.get_ylim()[1] * 1.3)
    )
    queries.legend(frameon=False, ncols=2, loc="upper left")
    for axes in (rates, flat, queries):
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
