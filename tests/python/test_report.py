from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from tenon.track.change_points import change_points
from tenon.track.figures import FIGURES
from tenon.track.history import Result, Run, write_run
from tenon.track.machine import Machine
from tenon.track.repository import Commit
from tenon.track.trends import trends
from tests import missing_tools

MARKUP = '</title></svg><script>window.hacked = 1</script><img src="x"> & "more"'
MACHINES = [Machine("aaaa", "Fast CPU", "x86_64", 2), Machine("bbbb", "<b>Slow</b>", "aarch64", 4)]


def noisy(levels, noise, seed=0):
    return list(np.array(levels) * np.random.default_rng(seed).lognormal(0, noise, len(levels)))


@pytest.mark.parametrize(
    ("times", "indices"),
    [
        ([1], []),
        ([1, 1.15], []),
        ([1, 3], [1]),
        ([1, 1, 3], [2]),
        (noisy([1] * 20 + [1.1] * 20, 0.01), [20]),
        (noisy([1] * 15 + [3] * 10 + [1] * 15, 0.1), [15, 25]),
    ],
)
def test_steps_are_found(times, indices):
    assert [point.index for point in change_points(times)] == indices


@pytest.mark.parametrize("length", [5, 20, 100])
def test_the_noise_of_shared_runners_is_rarely_a_step(length):
    alarms = [bool(change_points(noisy([1] * length, 0.1, seed))) for seed in range(100)]
    assert sum(alarms) <= 5


@pytest.fixture
def history(tmp_path):
    """Twelve commits on two machines. The eighth loses the sparsity."""
    for index in range(12):
        lost = index >= 7
        commit = Commit(f"{index:x}" * 40, MARKUP if index == 7 else "Change", 1000, index + 1)
        for slowness, machine in enumerate(MACHINES, start=1):
            cases = {
                name: Result(
                    "tenon",
                    1,
                    0.5,
                    dict.fromkeys(FIGURES, 1) | {"sparse_kernels": sparse},
                    noisy([slowness * seconds] * 9, 0.05, seed=index),
                )
                for name, seconds, sparse in [
                    ("sparse", 0.4 if lost else 0.1, int(not lost)),
                    (MARKUP, 0.4, 0),
                ]
            }
            write_run(Run(2000 - index, commit, machine, cases, []), tmp_path / "history")
    return tmp_path / "history"


def runs_of(*measurements):
    """Each is a case's seconds, its references' by name, and optionally its commit's number."""
    for index, (seconds, references, *number) in enumerate(measurements):
        at = number[0] if number else index
        others = {name: [time] * 5 for name, time in references.items()}
        figures, suited = dict.fromkeys(FIGURES, 1), next(iter(references), "")
        result = Result("tenon", 1, 0.5, figures, [seconds] * 5, others, suited)
        yield Run(index, Commit(f"{at:x}" * 40, "Change", at, at), MACHINES[0], {"net": result}, [])


@pytest.mark.parametrize(
    ("measurements", "steps"),
    [
        # The machine gets busy, with and without a change of the case.
        ([(1, {"r": 1}), (2.77, {"r": 2.77 / 1.6})], [(1, 1.6, True)]),
        ([(1, {"r": 1}), (1, {"r": 1}), (3, {"r": 3}), (3, {"r": 3})], []),
        # Unpaired runs are compared with each other, and with no others.
        ([(1, {}), (3, {}), (9, {"r": 0.01}), (9, {"r": 0.01})], [(1, 3, False)]),
        ([(1, {"old": 1}), (1, {"new": 9}), (1, {"new": 9})], []),
        # Both commits were recorded again.
        ([(1, {}, 0), (1, {"r": 1}, 0), (3, {}, 1), (1, {"r": 1}, 1)], []),
        # A second core gets busy. Then the case goes down to one thread.
        ([(1, {"r/2": 1, "r/1": 1}), (2, {"r/2": 2, "r/1": 1})], []),
        ([(1, {"r/2": 1.5, "r/1": 1}), (2, {"r/1": 1})], [(1, 2, True)]),
    ],
)
def test_steps_are_those_of_the_ratio_to_the_reference(measurements, steps):
    (trend,) = trends(runs_of(*measurements))
    assert [(step.index, round(step.ratio, 6), step.paired) for step in trend.steps] == steps


@contextmanager
def browser_page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=missing_tools.find("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND"],
        )
        # Without the page's own policy, so that markup which got through would run.
        yield browser.new_page(bypass_csp=True, offline=True)


def test_unpaired_runs_have_their_own_chart_and_labels_can_be_read(command, tmp_path):
    paired = [(seconds, {"r": 0.01}) for seconds in [1] * 10 + [3, 120]]
    for run in runs_of((1, {}), (1, {}), (4, {}), *paired):
        write_run(run, tmp_path / "history")
    result = command("track", "report", "--history", "history")
    assert "4.00x slower at 2222222 Change (unpaired)" in result.out
    with browser_page() as page:
        page.goto(Path("tenon-report.html").resolve().as_uri())
        ratios, times = page.locator("svg").all()
        assert (ratios.locator("circle").count(), times.locator("circle").count()) == (12, 3)
        labels = ratios.locator(".mark text")
        assert labels.all_text_contents() == ["3.00x slower", "40.00x slower"]
        frame, (first, last) = ratios.bounding_box(), (x.bounding_box() for x in labels.all())
        assert last["x"] + last["width"] <= frame["x"] + frame["width"]
        assert frame["y"] <= last["y"] < first["y"] - 0.8 * last["height"]


def test_the_page_in_a_browser(command, history):
    assert command("track", "report", "--history", history, "-o", "report.html").status == 0
    address = Path("report.html").resolve().as_uri()
    with browser_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        assert requests == [address]
        assert page.evaluate("window.hacked") is None
        assert page.locator("script, img, b").count() == 0
        assert sorted(page.locator("h2").all_inner_texts()) == sorted(map(str, MACHINES))
        for machine in page.locator(".machine").all():
            assert machine.locator("h3").all_inner_texts() == ["sparse", MARKUP]
            stepped, flat = machine.locator(".case").all()
            assert flat.locator(".mark").count() == 0
            assert stepped.locator("td").all_inner_texts()[:2] == ["7777777", MARKUP]
            dots = [dot.bounding_box() for dot in stepped.locator("circle").all()]
            mark = stepped.locator(".mark path").bounding_box()
            assert len(dots) == 12
            assert dots[7]["x"] < mark["x"] < dots[7]["x"] + dots[7]["width"]
            assert dots[7]["y"] < dots[6]["y"] - 50


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:100], "is damaged"),
        (lambda text: "[]", "has no format version"),
        (lambda text: text.replace('"format": 1', '"format": 9'), "has format 9"),
        (lambda text: text.replace('"samples": [', '"samples": [NaN,'), "samples is nan"),
        (lambda text: text.replace("{}", '{"r": [1]}'), "lacks a reference's time"),
        (lambda text: text.replace('"subject"', '"title"'), "run.commit.subject is missing"),
        (lambda text: text.replace('"kernels"', '"k"'), "lacks kernels"),
    ],
)
def test_a_damaged_file_is_named_and_skipped(command, history, damage, words):
    path = min(history.iterdir())
    path.write_text(damage(path.read_text()))
    result = command("track", "report", "--history", history, "--json")
    assert (result.status, result.json["runs"]) == (0, 23)
    assert path.name in result.err
    assert words in result.err
    assert path.name in Path("tenon-report.html").read_text()
