"""Turns the results of `benchmarks.speed --json` into Markdown tables and an SVG chart."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from xml.etree.ElementTree import tostring

from benchmarks import results
from benchmarks.results import REFERENCE, TUNED, UNTUNED, Result
from benchmarks.speedup_chart import Bar, speedup_chart
from benchmarks.turns import TOLERANCE
from tenon import TenonError
from tenon.comparison.ratios import Ratio
from tenon.files import write_text
from tenon.reports.text import counted, format_bytes, format_seconds

TITLES = {
    UNTUNED: "Tenon",
    TUNED: "Tenon, tuned",
    REFERENCE: "ONNX Runtime",
    "openvino": "OpenVINO",
    "iree": "IREE",
    "tvm": "TVM",
    "resnet18": "ResNet-18",
    "resnet50": "ResNet-50",
    "mobilenetv2": "MobileNetV2",
    "minilm": "all-MiniLM-L6-v2",
    "bert": "BERT-base",
    "vit": "ViT-base",
    "gpt2-step": "GPT-2, one step",
    "whisper-encoder": "Whisper-tiny's encoder",
    "bert-90-16x1": "BERT-base, 90% 16x1",
    "bert-80-4x1": "BERT-base, 80% 4x1",
    "bert-90-1x1": "BERT-base, 90% 1x1",
    "mobilenetv2-85-4x1": "MobileNetV2, 85% 4x1",
    "efficientnet-b0": "EfficientNet-B0",
    "mobilenetv3": "MobileNetV3",
    "densenet121": "DenseNet-121",
    "convnext-tiny": "ConvNeXt-T",
    "regnety": "RegNetY-800MF",
    "inceptionv3": "Inception-v3",
}
LARGEST_ERROR = 1e-3  # of a peer that goes unremarked

Row = dict[str, object]


def title(name: str) -> str:
    return TITLES.get(name, name)


def print_row(cells: Sequence[str], is_header: bool = False) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
    if is_header:
        print("|---" * len(cells) + "|")


def markdown(rows: Sequence[Row]) -> str:
    """A column that no row has is left out."""
    header = list(dict.fromkeys(key for row in rows for key in row))
    body: list[Sequence[object]] = [header, *([row.get(key, "") for key in header] for row in rows)]
    lines = [f"| {' | '.join(map(str, cells))} |" for cells in body]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def interval(ratio: Ratio) -> str:
    text = f"{ratio.value:.2f}x ({ratio.low:.2f} to {ratio.high:.2f})"
    return f"**{text}**, a loss" if ratio.value < 1 else text


def case(result: Result) -> Row:
    return {"Model": title(result.model), "Threads": result.threads}


def speedups(result: Result, with_reference: bool) -> Row:
    """The peer is the fastest against the tuned module, if there is one."""
    row = case(result) | {"Fastest peer": title(result.fastest_peer(result.ours[-1]))}
    for name in reversed(result.ours):
        ratio = result.speedup(name, result.fastest_peer(name))
        row["Speedup, tuned" if name == TUNED else "Speedup, untuned"] = interval(ratio)
    if with_reference:
        row["Untuned, over ONNX Runtime"] = interval(result.speedup(UNTUNED, REFERENCE))
    error = max(result.entries[name].error or 0 for name in result.ours)
    return row | {"Error": f"{error:.1e}"}


def peer_times(result: Result) -> Row:
    """Tenon's median is left out: the machine's drift can set it against the paired speedup."""
    row = case(result)
    row |= {title(name): format_seconds(result.entries[name].seconds) for name in result.peers}
    return row | {title(name): "fails" for name in result.failures}


def costs(result: Result) -> Row:
    """Tenon's figures are the worse of untuned and tuned."""
    ours, theirs = [result.entries[name] for name in result.ours], result.entries[REFERENCE]
    build = ours[0].build
    compiling = format_seconds(build["compile_seconds"]), format_bytes(build["compile_memory"])
    return case(result) | {
        "Compiling": ", ".join(compiling),
        "Load to first result": format_seconds(max(entry.first_result for entry in ours)),
        "ONNX Runtime's first result": format_seconds(theirs.first_result),
        "Peak memory": format_bytes(max(entry.memory for entry in ours)),
        "ONNX Runtime's memory": format_bytes(theirs.memory),
    }


def remarks(result: Result) -> Iterator[str]:
    model = title(result.model)
    for name, reason in result.failures.items():
        yield f"{title(name)} does not run {model}: `{reason.splitlines()[0]}`"
    for name in result.peers:
        entry = result.entries[name]
        if not (entry.error or 0) <= LARGEST_ERROR:
            yield f"{title(name)}'s outputs for {model} are off by {entry.error:.1e}."
        if unscheduled := entry.build.get("unscheduled"):
            yield f"{title(name)} found no schedule for {', '.join(unscheduled)} in {model}."
    if result.slowdown > TOLERANCE:
        where = f"{model} on {counted(result.threads, 'thread')}"
        yield f"For {where}, no run had every peer within {TOLERANCE - 1:.0%} of its best."


def conditions(measured: Sequence[Result]) -> Iterator[str]:
    entries = [pair for result in measured for pair in result.entries.items()]
    versions = {f"{title(name)} {e.version}": None for name, e in entries if name != TUNED}
    machines = dict.fromkeys(result.machine for result in measured)
    yield f"Measured on {'; '.join(machines)}, with {', '.join(versions)}."
    for engine, name in ((TUNED, "Tenon"), ("tvm", "TVM")):
        builds = [entry.build for each, entry in entries if each == engine]
        if seconds := [build["tuning_seconds"] for build in builds if build["tuning_seconds"]]:
            trials = [build["trials"] for build in builds if "trials" in build]
            count = f", which gave {span(trials)} trials" if trials else ""
            yield f"{name} was tuned for {span(seconds)} s a model{count}."


def span(values: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{end(values):.0f}" for end in (min, max)))


def tables(measured: Sequence[Result]) -> str:
    notes = [*conditions(measured), *(note for result in measured for note in remarks(result))]
    with_reference = any(result.fastest_peer(UNTUNED) != REFERENCE for result in measured)
    rows: list[Callable[[Result], Row]] = [
        partial(speedups, with_reference=with_reference),
        peer_times,
        costs,
    ]
    parts = [markdown([row(result) for result in measured]) for row in rows]
    return "\n\n".join([*parts, "\n".join(f"- {note}" for note in dict.fromkeys(notes))])


def bars(measured: Iterable[Result]) -> list[Bar]:
    """Tuned, where that was measured."""
    return [
        Bar(title(each.model), counted(each.threads, "thread"), each.speedup(ours, peer), label)
        for each in measured
        for ours in each.ours[-1:]
        for peer in [each.fastest_peer(ours)]
        for label in [f"{'' if ours == TUNED else 'untuned, '}over {title(peer)}"]
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", metavar="JSON", help="later results replace earlier")
    parser.add_argument("--chart", metavar="FILE", help="write an SVG chart")
    options = parser.parse_args()
    try:
        found = [result for file in options.files for result in results.load(file)]
        measured = list({(result.model, result.threads): result for result in found}.values())
        print(tables(measured))
        if options.chart:
            chart = speedup_chart("Tenon's speedup over the fastest peer", bars(measured))
            write_text(options.chart, tostring(chart, encoding="unicode") + "\n")
    except TenonError as error:
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
