"""Lists the public interface of the Tenon that is imported, with one promise to a line.

For a new release: python -m tests.released.interface > tests/released/VERSION/interface.txt
"""

import argparse
import importlib
import inspect
import pkgutil
import re

import tenon
from tenon.commands import make_parser

# What the public functions take and give. A program never names their modules, which may change.
CLASSES = """Check Comparison Culprit DeviceArray Future Kernel KernelChange Layer Module Options
    Outputs Port Prepared Profile Pruning RecordUse Remark Row Sparsity Target Task TaskGain Timer
    Timing Trial Tuning Variant Verification""".split()


def parameters(name, function):
    try:
        listed = list(filter(is_passed, inspect.signature(function).parameters.values()))
    except ValueError:  # it is native
        return
    yield f"{name} needs {[it.name for it in listed if it.default is it.empty]}"
    for position, it in enumerate(listed):
        place = "by keyword" if it.kind == it.KEYWORD_ONLY else f"at {position}"
        default = "" if it.default is it.empty or callable(it.default) else f"={it.default!r}"
        yield f"{name} takes {it.name}{default} {place}"


def is_passed(parameter):
    is_rest = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return parameter.name != "self" and not is_rest


def classes():
    for found in pkgutil.walk_packages(tenon.__path__, "tenon."):
        if not re.match(r"tenon\.(__main__|track|pytorch\.|te\b|tuning\.cluster)", found.name):
            members = vars(importlib.import_module(found.name))
            yield from (members[name] for name in CLASSES if inspect.isclass(members.get(name)))


def python():
    for name in tenon.__all__:
        yield f"tenon.{name}"
        if name != "Module":
            yield from parameters(f"tenon.{name}", getattr(tenon, name))
    for kind in set(classes()):
        own = [base for base in kind.__mro__ if base.__module__.startswith("tenon")]
        for name in {name for it in own for name in [*vars(it), *inspect.get_annotations(it)]}:
            if not name.startswith(("_", "from_")) and name != "row":
                yield f"{kind.__name__}.{name}"
                if inspect.isfunction(method := getattr(kind, name, None)):
                    yield from parameters(f"{kind.__name__}.{name}", method)


def flags(parser):
    needed = [it.option_strings or it.dest for it in parser._actions if it.required]
    yield f"{parser.prog} needs {needed}"
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from flags(command)
            continue
        for flag in action.option_strings:
            yield f"{parser.prog} {flag}" + " VALUE" * (action.nargs != 0)
            yield from (f"{parser.prog} {flag} {choice}" for choice in action.choices or ())


def promises():
    return {*python(), *flags(make_parser())}


if __name__ == "__main__":
    print(*sorted(promises()), sep="\n")
