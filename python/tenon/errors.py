"""The errors that Tenon raises."""


class TenonError(Exception):
    """The base of every error that Tenon raises."""


class InputError(TenonError):
    """The caller's model, module, array, option or file is at fault."""
