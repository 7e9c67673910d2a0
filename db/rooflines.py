"""Peak rates, and the roofline of each task that follows from them."""

from datetime import datetime

import sqlalchemy as sa

from tilewright.db import rows
from tilewright.db.records import Device, Peaks
from tilewright.db.schema import devices, kernels, peaks, targets, tasks


def read_peaks(connection: sa.Connection, device: Device, threads: int) -> Peaks | None:
    query = sa.select(peaks).filter_by(device_id=device.id, threads=threads)
    row = connection.execute(query).first()
    return None if row is None else rows.peaks_of(row)


def write_peaks(
    connection: sa.Connection, device: Device, threads: int, measured: Peaks, now: datetime
) -> Peaks:
    """Disturbances only ever lower a rate, so the higher of two measurements stands."""
    rows.add(connection, devices, rows.device_row(device))
    turn = sa.select(devices.c.id).filter_by(id=device.id).with_for_update(key_share=True)
    connection.execute(turn)
    flops, bandwidths = dict(measured.flops), dict(measured.bandwidths)
    if (known := read_peaks(connection, device, threads)) is not None:
        flops |= {key: max(rate, flops.get(key, 0)) for key, rate in known.flops.items()}
        bandwidths |= {key: max(rate, bandwidths.get(key, 0)) for key, rate in known.bandwidths}
    best = Peaks(flops, tuple(sorted(bandwidths.items())))
    key = {"device_id": device.id, "threads": threads}
    connection.execute(peaks.delete().filter_by(**key))
    row = {**key, "flops": flops, "bandwidths": best.bandwidths, "measured_at": now}
    connection.execute(peaks.insert(), row)
    set_rooflines(
        connection, best, (tasks.c.device_id == device.id) & (targets.c.threads == threads)
    )
    return best


def set_rooflines(connection: sa.Connection, rates: Peaks, chosen: sa.ColumnElement[bool]) -> None:
    query = (
        sa.select(tasks.c.id, *kernels.c["flops", "bytes", "operands"])
        .add_columns(kernels.c.text.contains("tilewright.tf32").label("allows_tf32"))
        .join_from(tasks, kernels)
        .join(targets, targets.c.id == tasks.c.target_id)
        .where(chosen, kernels.c.bytes.is_not(None))
        .order_by(tasks.c.id)
    )
    for task in connection.execute(query).all():
        dtypes = [each["dtype"] for each in task.operands if each["role"] != "output"]
        dtypes += ["tf32"] if task.allows_tf32 and "f32" in dtypes else []
        seconds = rates.least_seconds(task.flops, task.bytes, dtypes) or None
        connection.execute(tasks.update().filter_by(id=task.id).values(roofline_seconds=seconds))
