"""An argument that several benchmarks have."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Collection


def add_names(parser: ArgumentParser, known: Collection[str]) -> None:
    """`options.names` gets those of `known` that the user lists, or else all of them."""

    # Before Python 3.12, `choices` refuses an empty list.
    def checked(name: str) -> str:
        if name not in known:
            raise ArgumentTypeError(f"'{name}' is none of {', '.join(known)}")
        return name

    hint = f"default: all of {', '.join(known)}"
    parser.add_argument("names", nargs="*", type=checked, default=list(known), help=hint)
