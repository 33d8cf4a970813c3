"""Users' own corrections: where they come from, and whether what they return can be graded."""

import runpy
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from copy import deepcopy
from pathlib import Path
from types import LazyImportType

import numpy as np

from lender_ops.errors import Refused
from lender_ops.inference.corrections import USUAL, Correction
from lender_ops.inference.observed import Observed
from lender_ops.names import name_key
from lender_ops.stats import Floats


def from_files(named: Sequence[str]) -> dict[str, Correction]:
    found = {}
    for each in named:
        path, _, name = each.rpartition(":")
        if not Path(path).is_file():
            raise Refused(f"A correction is named as FILE.py:FUNCTION, and {each} names no file.")
        with _their_code(path):
            function = runpy.run_path(path).get(name)
            names = getattr(function, "__globals__", {})  # a lazy import cannot be sent to a worker
            names.update({key: each.resolve() for key, each in [*names.items()] if isinstance(each, LazyImportType)})
        if not callable(function):
            raise Refused(f"{path} has no function named {name}.")
        found[name] = function
    return found


def with_the_usual(own: Mapping[str, Correction]) -> dict[str, Correction]:
    for name in own:
        if name_key(name) in map(name_key, USUAL) or name_key(name).startswith(("truth", "lottery")):
            raise Refused(f"{name!r} is, or looks like, the name of a built-in row. Give your correction another.")
    return USUAL | dict(own)


def applied(name: str, correction: Correction, seen: Observed) -> Floats:
    """Someone else's function gets its own copy, so it cannot spoil the others' grades."""
    if USUAL.get(name) is correction:
        return correction(seen)
    with _their_code(f"The correction {name}"):
        found = np.asarray(correction(deepcopy(seen)), float)
    if found.shape != seen.bad.shape or not ((found >= 0) & (found <= 1))[~seen.approved].all():
        raise Refused(
            f"The correction {name} must return a PD from 0 to 1 for each of the {len(seen.bad):,} applicants."
        )
    return found


@contextmanager
def _their_code(what: str) -> Iterator[None]:
    """Standard output may be a JSON document, so what it prints goes to standard error."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except Exception as error:
        raise Refused(f"{what} failed: {type(error).__name__}: {error}") from error
