"""What can go wrong, by what a watcher should do about it."""


class LaunchError(Exception):
    """Needs the user, who is shown the message."""


class CloudError(LaunchError):
    """May pass with time: the zone has no capacity, or the laptop has no network."""


class WorkerError(LaunchError):
    """Happened on a TPU that exists, and that is billed while we try again."""


class NotOursError(LaunchError):
    """The TPU is someone else's, or another command has taken charge of it. Leave it as it is."""
