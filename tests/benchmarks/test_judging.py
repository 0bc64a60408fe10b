"""The gate's verdicts, on made-up results."""

import numpy as np
import pytest
from scipy import stats
from suite import aims, judging, report
from suite.results import new_results
from suite.timing import sketch

NAME = "op/lbp batch 8 float32 on 1"
TIMES = ("seconds", "cpu_seconds", "compile_seconds")
STEADY = np.array([1, 1.01, 0.99, 1.0])


def results(run="one", **changes):
    row = {"group": "op", "name": "lbp", "batch": 8, "dtype": "float32", "devices": 1, "has_loops": False}
    row |= dict.fromkeys(TIMES, STEADY) | dict.fromkeys(("flops", "bytes", "peak_bytes"), 1e6)
    made = new_results({"device": "none"}, run)
    made["cases"][NAME] = row | {"sketch": [[1.0, -2.0]]} | changes
    made["ceilings"]["float32 on 1"] = {"flops_per_second": 1e9, "bytes_per_second": 1e9}
    return made


def not_fine(before, after):
    return {f.measure: f.verdict for f in judging.judge(before, after) if f.verdict != "fine"}


@pytest.mark.parametrize("run", ["one", "another"])
@pytest.mark.parametrize(
    ("measure", "factor"),
    [("seconds", 1.25), ("cpu_seconds", 1.25), ("compile_seconds", 2), ("flops", 1.1), ("bytes", 3), ("peak_bytes", 2)],
)
def test_each_measure_is_flagged_by_itself_and_only_if_it_grew(run, measure, factor):
    before = results()
    after = results(run, **{measure: factor * before["cases"][NAME][measure]})
    assert not_fine(before, after) == {measure: "REGRESSION"}
    assert not_fine(after, before) == {}
    assert [judging.status(judging.judge(before, side)) for side in (after, results(run))] == [1, 0]


def test_the_intervals_are_students_and_welchs(rng):
    old, new = rng.normal(0, 0.1, 6), rng.normal(0.2, 0.3, 6)
    for paired, test in ((True, stats.ttest_rel(new, old)), (False, stats.ttest_ind(new, old, equal_var=False))):
        low, _, high = judging.interval(np.exp(old), np.exp(new), paired=paired)
        np.testing.assert_allclose(np.log([low, high]), test.confidence_interval(0.99))


@pytest.mark.parametrize(("slowdown", "verdict"), [(1, "fine"), (1.25, "REGRESSION")])
def test_rounds_until_sure_see_through_drift_and_noise(rng, slowdown, verdict):
    """The machine's speed varies by 30% between rounds, and each process's by 4% more."""

    def gate():
        old, new = rng.lognormal(0, 0.3, 16) * rng.lognormal(0, 0.04, (2, 16))
        sides = ((results(seconds=old[:n]), results(seconds=slowdown * new[:n])) for n in range(4, 17))
        verdicts = (not_fine(*pair).get("seconds", "fine") for pair in sides)
        return next((each for each in verdicts if each != "unsure"), "unsure")

    assert [gate() for _ in range(100)].count(verdict) >= (100 if slowdown == 1 else 99)


@pytest.mark.parametrize(("old", "new"), [([1], [2]), ([1, 1, 1], [0.5, 2, 4]), ([1, 1], [-0.1, 1])])
def test_what_cannot_be_told_is_not_passed(old, new):
    before, after = results(seconds=old), results(seconds=new)
    assert (not_fine(before, after), judging.status(judging.judge(before, after))) == ({"seconds": "unsure"}, 3)


def test_a_missing_case_is_flagged_and_a_new_one_is_not():
    without = results() | {"cases": {}}
    assert (not_fine(results(), without), not_fine(without, results())) == ({"missing": "REGRESSION"}, {})
    failed = without | {"failed": {NAME: "it crashed"}}
    assert not_fine(failed, failed) == {"missing": "REGRESSION"}
    assert "it crashed" in report.comparison(results(), failed, judging.judge(results(), failed))


def test_results_agree_within_rounding_and_not_if_one_value_is_far_off(rng):
    large, small = 1000 * rng.normal(size=(64, 64)), rng.normal(size=999)

    def verdicts(*parts):
        return not_fine(results(sketch=sketch([large, small])), results(sketch=sketch(parts)))

    assert verdicts(large * (1 + 1e-5), small + 1e-5) == {}
    for wrong in (small[::-1], np.r_[small[:-1], 5], np.r_[small[:-1], np.nan]):
        assert verdicts(large, wrong) == {"result": "REGRESSION"}
    assert verdicts(large) == {"result": "REGRESSION"}


def with_race(name, run="one", **tools):
    rows = {
        f"{name} {tool}": {"name": name, "tool": tool, "ours": tool in ("fast", "jaxface"), **figures}
        for tool, figures in tools.items()
    }
    return results(run) | {"races": rows}


def test_only_our_own_commands_are_judged():
    usual, larger = ({"seconds": STEADY, "peak_mb": size * STEADY} for size in (500, 900))
    before = with_race("command/photos", fast=usual, MediaPipe=usual)
    assert not_fine(before, with_race("command/photos", "two", fast=usual, MediaPipe=larger)) == {}
    assert not_fine(before, with_race("command/photos", "two", fast=larger)) == {"peak_mb": "REGRESSION"}


def test_the_aims_take_medians_or_the_best_run():
    photos = with_race("command/photos", fast={"seconds": [0.002, 0.001, 0.009]}, MediaPipe={"seconds": [0.005] * 3})
    theirs = {"seconds": [4, 4], "best_seconds": [3, 2]}
    capsules = with_race("rival/capsule_layer-gradient", jaxface={"seconds": [1, 1]}, PyTorch=theirs)
    rows = aims.ratios(photos) + aims.ratios(capsules)
    assert [(round(row["ratio"], 3), row["met"]) for row in rows] == [(0.4, "yes"), (0.5, "no")]
    assert [row["measured"] for row in aims.rates(photos)] == ["not measured", "not measured", 500]


@pytest.mark.parametrize(("has_loops", "panels"), [(False, 2), (True, 1)])
def test_no_plot_has_an_empty_panel(has_loops, panels):
    figure = report.figure_of(results(has_loops=has_loops), "op")
    assert [len(axes.collections[0].get_offsets()) for axes in figure.axes] == [1] * panels
