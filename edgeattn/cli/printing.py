"""Results on standard output, as tables or JSON."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from edgeattn.bench.rows import Row
    from edgeattn.manifest import Manifest, ModelFile


def print_json(value: object) -> None:
    print(json.dumps(value, default=asdict, allow_nan=False))


def figure(value: float | None, digits: int = 1, unit: str = "") -> str:
    return "-" if value is None else f"{value:.{digits}f}{unit}"


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*headers, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        table.add_row(*row)
    # Wide enough never to cut a figure short. Labels are users' text, not markup.
    Console(markup=False, emoji=False, highlight=False, width=200).print(table)


def parity(snr_db: float | None) -> str:
    from edgeattn.parity import MAX_DB

    return "exact" if snr_db == MAX_DB else figure(snr_db, 1, " dB")


def _partitions(file: "ModelFile") -> str:
    if file.placement is None:
        return "-"
    outside = sorted(set(file.placement.fallback_ops))
    return str(file.placement.partitions) + (f" (outside: {', '.join(outside)})" if outside else "")


def file_cells(file: "ModelFile") -> list[str]:
    from edgeattn.parity import worst_snr_db

    size = figure(file.file.bytes / 1e6, 1 if file.file.bytes > 1e6 else 3, " MB")
    return [file.target, size, parity(worst_snr_db(file.checks)), file.method, _partitions(file)]


FILE_HEADERS = ["target", "size", "parity", "checked", "partitions"]


def print_files(manifest: "Manifest") -> None:
    files = [file for variant in manifest.variants for file in variant.files]
    headers, rows = ["file", *FILE_HEADERS], [[f.file.path, *file_cells(f)] for f in files]
    if manifest.precision == "int8":
        headers += ["int8 multiply-adds", "cost of promotion"]
        for row, file in zip(rows, files, strict=True):
            cost = (
                "-"
                if file.promotion_cost is None
                else f"{file.promotion_cost - 1:+.0%} latency here"
            )
            row += [f"{file.int8_share or 0:.1%}", cost]
    print_table(headers, rows)
    for variant in manifest.variants:
        if kept := [
            error.layer or error.operation for error in variant.layer_errors if error.promoted
        ]:
            print(f"Kept in float to meet the floor: {', '.join(dict.fromkeys(kept))}")
        if (room := variant.fp16_headroom) and room.factor < 2:
            print(
                f"{room.layer or room.operation} reaches {1 / room.factor:.0%} of fp16's range on "
                "extreme inputs, and may overflow on a GPU or the Neural Engine."
            )
    if manifest.model.untrained:
        print("The weights are untrained: these files are good for timing only.")
    if not manifest.accuracy_checks:
        print("Parity was measured, but not enforced.")


def print_rows(rows: Sequence["Row"]) -> None:
    headers = [
        "file",
        "runtime",
        "threads",
        "load ms",
        "first ms",
        "p50 ms",
        "p90 ms",
        "peak MB",
        "verified",
    ]
    cells = (
        [
            row.file, row.runtime, figure(row.threads, 0), figure(row.load_ms),
            *(figure(ms, 2) for ms in (row.first_run_ms, row.p50_ms, row.p90_ms)),
            figure(row.peak_memory_mb), "yes" if row.verified else "NO",
        ]
        for row in rows
    )  # fmt: skip
    print_table(headers, cells)
    print(timing_note(rows))


def timing_note(rows: Sequence["Row"]) -> str:
    untimed = " Core ML runs only on a Mac, so here it is replayed and not timed."
    note = f"Timed on this machine ({rows[0].chip}), not on a phone."
    return note + (untimed if any(row.p50_ms is None for row in rows) else "")
