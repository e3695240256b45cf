"""Results and receipts from each release are read and shown whole."""

import html
import json
from pathlib import Path

import fedvol
from fedvol.api.result import read_result
from fedvol.receipts.receipt import read_evidence
from fedvol_core.protocol import wire
from fedvol_protos.documents_pb2 import Verdict


def assert_whole(result, stored):
    """Every stored field is there again, with a flag's evidence among its facts."""
    again = result.to_dict()
    for key in stored.keys() - {"format", "providers"}:
        assert again[key] == stored[key], key
    for now, then in zip(again["providers"], stored["providers"], strict=True):
        assert now | {"flags": []} == now | then | {"flags": []}
        assert now["flags"] == [
            {"code": f["code"], "message": f["message"], "facts": f.get("facts", f.get("evidence"))}
            for f in then["flags"]
        ]


def assert_printed(result, folder):
    result.write_csv(table := folder / "shown.csv")
    for provider in result.providers:
        assert f"{provider.share:.4f}" in str(result)
        assert f"\n{provider.name}," in table.read_text()


def assert_reported(result, folder):
    result.write_report(page := folder / "shown.html")
    flags = [flag.message for provider in result.providers for flag in provider.flags]
    text = html.unescape(page.read_text())
    assert [said for said in (result.study, *result.warnings, *flags) if said not in text] == []


def test_every_result_opens_whole(release):
    paths = [*release.glob("results/*.json"), *release.glob("providers/**/result.json")]
    assert paths
    for path in paths:
        result = read_result(path)
        assert_whole(result, json.loads(path.read_text()))
        assert fedvol.Result.from_json(result.to_json()) == result
        assert_printed(result, release)


def test_warnings_and_flags_of_release_0_1_keep_their_sentences_and_gain_codes(tmp_path):
    path = Path(__file__).parents[1] / "fixtures/0.1.0-flagged.json"
    result = read_result(path)
    assert_whole(result, json.loads(path.read_text()))
    assert_printed(result, tmp_path)
    assert_reported(result, tmp_path)
    codes = ["constant-columns", "approximate-shares", "terms-reward-cheating"]
    assert [note.code for note in result.notes] == codes
    assert result.providers[0].flags[0].facts == {"rows": 270, "distinct_rows": 90}


def test_every_receipt_opens_whole(modes):
    paths = sorted(modes.glob("receipts/*.json"))
    assert len(paths) == 20
    for path in paths:
        result = read_result(path)
        signed = wire.parse(Verdict, read_evidence(path).verdict.payload).result_json
        assert_whole(result, json.loads(signed))
        assert_printed(result, modes)
        assert_reported(result, modes)
