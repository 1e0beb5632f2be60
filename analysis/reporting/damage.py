"""What a report has to go without."""

import contextlib
from collections.abc import Iterator

from phylolex.graphstore.record import Record, SupersededError, UnreadableError, damage_log


class Damage:
    """The log gets each fault. The page gets only `losses`, as a fault names a path."""

    def __init__(self) -> None:
        self.losses: list[str] = []

    @contextlib.contextmanager
    def going_without(self, part: str, record: Record) -> Iterator[None]:
        try:
            yield
        except (UnreadableError, SupersededError) as fault:
            self.losses.append(loss := f"{part} of {record.kind} {record.id}")
            damage_log.error("Going on without %s: %s", loss, fault)

    def readable[R: Record](self, records: list[R]) -> list[R]:
        for record in records:
            if record.fault:
                self.losses.append(loss := f"{record.kind} {record.id}")
                damage_log.error("Going on without %s: %s", loss, record.fault)
        return [record for record in records if not record.fault]
