"""The worked example for other implementations. Run this to rewrite protos/vectors.json."""

import json
from pathlib import Path

import numpy as np

from fedvol_core.protocol import keys
from fedvol_core.trusted.tokens import tags_of, tokens_of
from fedvol_core.utilities.cells import cell_of

PATH = Path(__file__).resolve().parents[2] / "protos" / "vectors.json"

GIVEN = {
    "study_id": "0123456789abcdef0123456789abcdef",
    "terms_json": '{"name":"example"}',
    "roster": "0801",
    "secret": bytes(range(32)).hex(),
    "provider_key": bytes(range(32, 48)).hex(),
    "signing_key": bytes(range(48, 80)).hex(),
    "opening_key": bytes(range(80, 112)).hex(),
    "payload": "0a0568656c6c6f",
    "omega": 0.1,
    "mean": [0.0, -1.234, 2.5],
}


def derived(given):
    def raw(name):
        return bytes.fromhex(given[name])

    context = keys.roster_context(given["study_id"], given["terms_json"], raw("roster"))
    study = keys.derive_keys(raw("secret"), raw("provider_key"), context)
    mean = np.array([given["mean"]])
    cell = cell_of(mean, given["omega"])
    token = tokens_of(study.token, cell)
    return {
        "context": context.hex(),
        "token_key": study.token.hex(),
        "tag_key": study.tag.hex(),
        "key_check": study.check.hex(),
        "cell": cell[0].astype(int).tolist(),
        "token": token.tobytes().hex(),
        "tag": tags_of(study.tag, token, mean, given["omega"]).astype("<u4").tobytes().hex(),
        "signature_labelled_blocks": keys.sign(raw("signing_key"), "blocks", raw("payload")).hex(),
    }


if __name__ == "__main__":
    values = derived(GIVEN)
    public = keys.sealing_key(bytes.fromhex(GIVEN["opening_key"]))
    sealed = keys.seal(bytes.fromhex(GIVEN["secret"]), public, bytes.fromhex(values["context"]))
    example = {"given": GIVEN, "derived": values, "one_sealed_secret": sealed.hex()}
    PATH.write_text(json.dumps(example, indent=2) + "\n")
