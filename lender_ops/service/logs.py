"""One JSON object a line, on standard error. A line holds no request's content, path or error message."""

import json
import logging
import re
import sys
import traceback
from datetime import UTC, datetime
from pathlib import PurePath

_FRAME = re.compile(r'^ *File "([^"]+\.py)", line (\d+), in (\S+)$', re.MULTILINE)


class _AsJson(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "event": str(record.msg).strip().partition("\n")[0],  # a library's arguments could be anything
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):  # its message may quote someone's values
            frames = _FRAME.findall("".join(traceback.format_exception(error)))
            line["error"] = type(error).__name__
            line["frames"] = [f"{PurePath(file).name}:{number} {name}" for file, number, name in frames[:40]]
        return json.dumps(line)


def log_as_json() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_AsJson())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("lender_ops").setLevel(logging.INFO)
