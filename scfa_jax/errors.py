"""The errors that users are meant to read."""


class UserError(Exception):
    """A mistake that the user can mend. Its message gives the cause, the place and what to do."""


class Stopped(Exception):
    """Training was asked to stop, and has saved its state."""

    def __init__(self, signal_number: int) -> None:
        self.status = 128 + signal_number
