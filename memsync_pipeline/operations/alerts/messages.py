"""A message of alerts, as JSON for a program and as plain text for people."""

import re
from typing import NamedTuple

import orjson

from memsync_pipeline.operations.alerts.selection import Alert

LISTED = 10
"""People get the gravest few, and the number of the others."""
_LINE = 600
_CHANGES = {"appeared": "New", "changed": "Changed", "ended": "Ended"}
_LOOKALIKES = str.maketrans("<>@[]", "‹›＠()")
# The dot of a host and the colon of a scheme, from which chat and mail programs make links by themselves.
_LINK_MARK = re.compile(r"(?<=[\w-])[.。．｡](?=[^\W\d_]{2})|(?<=\d)\.(?=\d+\.\d+\.\d)|(?<=[a-zA-Z]):(?=\S)|:(?=//)")


class Message(NamedTuple):
    id: str
    """The same each time that it is sent."""
    rule: str
    type: str
    """`alerts`, `digest` or `test`."""
    alerts: list[Alert]

    def json(self) -> bytes:
        return orjson.dumps(self._asdict())

    def subject(self) -> str:
        """Without a word of anyone's, since it becomes a header."""
        count = f"{len(self.alerts):,} alert{'s' * (len(self.alerts) != 1)}"
        what = {"test": "a test", "digest": f"daily digest, {count}"}.get(self.type, count)
        return f"memsync ({inert(self.rule)}): {what}"

    def text(self) -> str:
        ranked = sorted(self.alerts, key=lambda alert: (-(alert["severity"] or 0.5), -alert["user_count"]))
        blocks = list(map(_block, ranked[:LISTED])) or ["This channel works."]
        if unlisted := len(ranked[LISTED:]):
            blocks.append(f"And {unlisted:,} more: memsync changes --after {self.alerts[0]['cursor'] - 1}")
        return "\n\n".join([*blocks, f"Message {self.id}"])


def _block(alert: Alert) -> str:
    whose = " / ".join(filter(None, (alert["tenant_id"], alert["user_id"])))
    severity = f", severity {alert['severity']:.1f}" if alert["severity"] else ""
    heading = f"{_CHANGES[alert['change']]} {alert['kind']}{severity}: {alert['title']} ({whose})"
    return f"{inert(heading)}\n{inert(alert['text'])}"


def inert(text: str) -> str:
    """One line in which nothing is a mention, a link or markup for either."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    line = line if len(line) <= _LINE else f"{line[:_LINE]}…"
    return _LINK_MARK.sub(r"[\g<0>]", line.translate(_LOOKALIKES))
