"""The one exception that means the input is at fault. Importing it does not load torch."""


class InputError(ValueError):
    """Bad data or settings. The message names the file or key, and the remedy."""
