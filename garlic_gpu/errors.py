"""Errors that a user can mend. Each message names the cause and the remedy."""


class GarlicError(Exception):
    """A run could not be done. The command line exits with status 1."""


class InputError(GarlicError):
    """An input file, array or model cannot be used."""


class ConfigError(GarlicError):
    """An option, setting or detector description is wrong. The command line exits with status 2."""
