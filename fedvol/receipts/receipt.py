"""A receipt: a signed result with the signed submissions that it rests on, as one JSON file."""

import base64
import json
import re
from pathlib import Path
from typing import Any

from fedvol.analysis.record import ResultRecord
from fedvol_core.errors import FedvolError, InputError, ProtocolError
from fedvol_core.protocol import wire
from fedvol_io.files import read_versioned, write_private
from fedvol_protos.documents_pb2 import Evidence, Verdict

FORMAT = 1
MAX_RECEIPT_BYTES = 3 << 30

_WHAT = "a receipt (`fedvol study result NAME --receipt FILE` writes one)"


def write_receipt(path: Path, result: ResultRecord) -> None:
    evidence = result._evidence
    if evidence is None:
        raise FedvolError("This result was read from JSON, so it has no signatures to export.")
    values = {
        "format": FORMAT,
        "result": _signed_result(evidence),  # a copy for people to read
        "evidence": base64.b64encode(evidence.SerializeToString()).decode(),
    }
    # It holds Gram matrices, which are not for everyone on the machine.
    write_private(path, json.dumps(values, indent=2).encode() + b"\n")


def starts_as_receipt(path: Path) -> bool:
    """Judged by its first keys, since a receipt, or a table mistaken for one, may be huge."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.search(rb'"(result|evidence)"\s*:', file.read(64)))


def read_evidence(path: Path) -> Evidence:
    """The evidence in a receipt, once the coordinator's signature on its result is checked."""
    values = read_versioned(path, _WHAT, FORMAT, MAX_RECEIPT_BYTES)
    try:
        shown, data = values["result"], base64.b64decode(values["evidence"], validate=True)
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path} is not {_WHAT}, or is damaged.") from None
    try:
        evidence = wire.parse(Evidence, data)
        ResultRecord._from_evidence(evidence)
    except ProtocolError as error:
        raise ProtocolError(f"{path} has been altered. {error}") from None
    if place := _first_difference(shown, _signed_result(evidence), "result"):
        raise ProtocolError(f"{path} has been edited: {place}.")
    return evidence


def _signed_result(evidence: Evidence) -> Any:
    return json.loads(wire.parse(Verdict, evidence.verdict.payload).result_json)


def _first_difference(shown: Any, signed: Any, place: str) -> str | None:
    if shown == signed:
        return None
    parts = []
    if isinstance(signed, dict) and isinstance(shown, dict) and shown.keys() == signed.keys():
        parts = [(shown[key], signed[key], f"{place}.{key}") for key in signed]
    elif isinstance(signed, list) and isinstance(shown, list) and len(shown) == len(signed):
        parts = [(shown[i], signed[i], f"{place}[{i}]") for i in range(len(signed))]
    inner = next(filter(None, (_first_difference(*part) for part in parts)), None)
    return inner or f"{place} is {shown!r:.80}, but the coordinator signed {signed!r:.80}"
