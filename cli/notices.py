"""What goes to standard error. It may quote a stranger's file."""

import logging

from phylolex.cli.output import CONTROL_CHARACTERS


def printable(text: str) -> str:
    return "\n".join(line.translate(CONTROL_CHARACTERS) for line in text.split("\n"))


def as_printable(record: logging.LogRecord) -> bool:
    record.msg, record.args = printable(record.getMessage()), None
    return True


class DamageNotices(logging.Filter):
    """Lets each through once, however often a command looks at the study."""

    def __init__(self) -> None:
        super().__init__()
        self._told: set[str] = set()
        self.had_error = False

    def filter(self, record: logging.LogRecord) -> bool:
        is_new = (message := record.getMessage()) not in self._told
        self._told.add(message)
        self.had_error |= record.levelno >= logging.ERROR
        return is_new
