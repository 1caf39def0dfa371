"""The one exception that users are meant to see."""


class AaitkError(Exception):
    """A problem the user can mend. The message is one line: the file, the cause and the remedy."""
