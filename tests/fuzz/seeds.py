"""Writes a fuzzer's seeds to a folder: python -m tests.fuzz.seeds READER FOLDER"""

import itertools
import json
import random
import sys
import tempfile
from pathlib import Path

import tenon
from tests.fuzz import subjects
from tests.models import perceptron
from tests.onnx.damage import damaged, damaged_anywhere, with_constants
from tests.onnx.node_cases import as_array, cases
from tests.onnx.random_graphs import RandomGraph
from tests.state.subjects import detector, projecting_decoder, stacked_decoder

SAMPLES = Path(__file__).parents[1] / "samples"


def models():
    for seed, (name, case) in enumerate(cases().items()):
        if "expanded" not in name:
            arrays = [as_array(it) for it in case.data_sets[0][0]]
            yield with_constants(case.model, arrays, random.Random(seed))
            yield damaged(case.model, arrays, seed)
    for seed, model in enumerate(subjects.models()):
        yield model
        yield damaged_anywhere(model, seed)
    for seed in range(100):
        made = RandomGraph(seed)
        yield made.graph.model(*made.outputs)


def importer():
    contents = (model.SerializeToString() for model in models())
    return (content for content in contents if len(content) <= 8192)


def records():
    record = json.loads((SAMPLES / "records-1.jsonl").read_text().splitlines()[0])
    record |= {"schedule": "tiled rows=6", "features": [1, -2], "changes_layout": True}
    record["target"]["features"] = "sse2"
    ok, failed = (
        json.dumps(it, separators=(",", ":"))
        for it in (record, record | {"status": "crashed", "message": "signal 11"})
    )
    texts = [ok, f"{ok}\n{failed}\n", f"\ufeff{ok}\r\n", ok + ok[:40], ok[:40] + ok, '{"format":2}']
    return (text.encode() for text in texts)


def module():
    sources = [
        (perceptron((4, 2), batch=1), None),
        (SAMPLES / "open.onnx", None),
        (stacked_decoder(), "cache"),
        (detector(), {"state": "stateN"}),
        (projecting_decoder(), {"encoded": None}),
    ]
    yield from (path.read_bytes() for path in sorted(SAMPLES.glob("*-1.so")))
    for (model, state), target in itertools.product(sources, ["native", "opencl", "wasm32"]):
        compiled = tenon.compile(model, state=state, target=target)
        with tempfile.TemporaryDirectory() as folder:
            compiled.save(path := Path(folder, "module"))
            yield path.read_bytes()
        yield json.dumps(compiled.manifest | {"listings": {}}).encode()


if __name__ == "__main__":
    make, folder = (
        {"importer": importer, "records": records, "module": module}[sys.argv[1]],
        Path(sys.argv[2]),
    )
    folder.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(make()):
        (folder / f"seed-{number}").write_bytes(content)
