"""Which code computed a result."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path


@cache
def code_version() -> str:
    """The release and a digest of its source, since an install from git can change while the release does not."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        if "_bundled" not in path.relative_to(package).parts:
            digest.update(path.read_bytes())
    return f"{version('lender-ops')}+{digest.hexdigest()[:8]}"
