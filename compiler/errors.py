"""The failures that callers tell apart. Any other exception is a bug in Tilewright."""


class InputError(ValueError):
    """Something the user wrote cannot be used. The message gives the cause and the cure."""

    def __init__(self, message: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(message, file, line)
        self.message, self.file, self.line = message, file, line

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        return f"{place}: {self.message}" if place else self.message


class ScheduleError(ValueError):
    """A schedule does not fit its kernel, or would change the kernel's result."""
