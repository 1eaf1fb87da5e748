"""The exceptions. Each message is meant for a user: it names the file or setting, and the cause."""


class DfaceError(Exception):
    """Something that the user can put right. The command prints the message and exits with 1."""


class SettingError(DfaceError, ValueError):
    """A setting or argument that is unknown or impossible. The command exits with 2."""


class InputError(DfaceError, ValueError):
    """A folder, list or array that can't be used as it is."""


class ImageError(InputError):
    """One image that can't be read or aligned. A run records the reason and goes on."""


class StoreError(DfaceError):
    """A store that is missing, unfinished, of the wrong kind, or made from something else."""
