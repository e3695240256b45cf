"""A text column contacts nobody but the model's hub."""

import subprocess
import sys

WATCH_THE_IMPORT = """
import os, sys

def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)

os.environ["ORT_DISABLE_TELEMETRY"] = "0"
sys.addaudithook(watch)
from fedvol_client.reading.values.text import Encoder
Encoder("some/model", sys.argv[1], None)
"""


def test_onnx_runtimes_telemetry_is_off_before_it_is_imported(tmp_path):
    command = [sys.executable, "-c", WATCH_THE_IMPORT, str(tmp_path)]
    assert subprocess.check_output(command, text=True) == "1\n"
