"""The error that users are meant to read."""


class UserError(Exception):
    """A mistake that the user can mend. Its message gives the cause, the place and what to do."""
