"""Importance against shares worked out by hand or by brute force."""

import itertools
import json
import subprocess
import sys

import numpy as np
import pytest
from ConfigSpace import (
    Categorical,
    ConfigurationSpace,
    Constant,
    EqualsCondition,
    Float,
    GreaterThanCondition,
    Integer,
    Normal,
    OrdinalHyperparameter,
)

from hpo.analysis.importance import importance, study_importance
from hpo.analysis.tables import Ceiling
from hpo.errors import InputError


def cube(dimensions):
    return ConfigurationSpace({f"x{axis}": (0.0, 1.0) for axis in range(dimensions)})


def on_cube(function, dimensions, count, seed=0):
    points = np.random.default_rng(seed).random((count, dimensions))
    configs = [{f"x{axis}": x for axis, x in enumerate(point)} for point in points]
    return importance(cube(dimensions), configs, function(points.T))


def on_space(space, function, count):
    space.seed(0)
    configs = space.sample_configuration(count)
    return importance(space, configs, [function(**config) for config in configs])


def brute_force(function, values):
    """The main and pair shares on a full, evenly weighted grid."""
    names = list(values)
    cells = itertools.product(*values.values())
    table = np.array([function(**dict(zip(names, cell, strict=True))) for cell in cells])
    table = table.reshape([len(levels) for levels in values.values()])

    def share(*kept):
        others = tuple(axis for axis, name in enumerate(names) if name not in kept)
        return table.mean(axis=others).var() / table.var()

    pairs = {(a, b): share(a, b) - share(a) - share(b) for a, b in itertools.combinations(names, 2)}
    return {name: share(name) for name in names}, pairs


def midpoints(count):
    return (np.arange(count) + 0.5) / count


@pytest.mark.parametrize(("count", "tolerance"), [(200, 0.08), (1000, 0.03)])
def test_ishigami_matches_its_published_indices(count, tolerance):
    def ishigami(points):
        x = (2 * points - 1) * np.pi
        return np.sin(x[0]) + 7 * np.sin(x[1]) ** 2 + 0.1 * x[2] ** 4 * np.sin(x[0])

    found = on_cube(ishigami, 7, count)
    shares = [found.main["x0"], found.main["x1"], found.main["x2"], found.pairs["x2", "x0"]]
    assert np.abs(np.subtract(shares, [0.3139, 0.4424, 0, 0.2437])).sum() < tolerance
    assert found.reliable
    assert found.budget is None


def test_a_sum_has_no_pair_share():
    found = on_cube(lambda x: x[0] + x[1], 3, 60)
    assert found.main == pytest.approx({"x0": 0.5, "x1": 0.5, "x2": 0}, abs=0.01)
    assert max(found.pairs.values()) < 0.002
    assert "leave open" in found.verdict


def test_a_centred_product_has_only_a_pair_share():
    found = on_cube(lambda x: (x[0] - 0.5) * (x[1] - 0.5), 4, 60)
    assert found.pairs["x0", "x1"] == found.pairs.get(("x1", "x0")) > 0.98
    assert ("x1", "x0") in found.pairs
    assert sum(found.main.values()) + sum(found.pairs.values()) <= 1 + 1e-12
    assert "x0 and x1 matter most, through their interaction" in found.verdict


def test_a_three_way_interaction_is_credited_to_no_parameter_or_pair():
    found = on_cube(lambda x: 12 * np.prod(x - 0.5, axis=0) + x[0], 3, 120)
    assert found.main["x0"] == pytest.approx(0.5, abs=0.02)
    assert sum(found.pairs.values()) < 0.01


def test_every_kind_of_parameter_matches_brute_force():
    space = ConfigurationSpace()
    space.add(
        Float("rate", (1e-4, 1), log=True),
        Integer("depth", (1, 4)),
        OrdinalHyperparameter("size", ["s", "m", "l"]),
        Categorical("kind", ["a", "b", None], weights=[2, 1, 1]),
        Categorical("bias", [True, False]),
        Constant("version", "v2"),
    )

    def loss(rate, depth, size, kind, bias, version):
        return np.log10(rate) + depth * bias + "sml".index(size) + 2 * (kind == "b")

    values = {
        "rate": 10 ** (-4 * midpoints(40)),
        "depth": [1, 2, 3, 4],
        "size": "sml",
        "kind": ["a", "a", "b", None],
        "bias": [True, False],
        "version": ["v2"],
    }
    main, pairs = brute_force(loss, values)
    found = on_space(space, loss, 160)
    assert found.main == pytest.approx(main, abs=0.01)
    assert {pair: found.pairs[pair] for pair in pairs} == pytest.approx(pairs, abs=0.01)
    assert found.effects["size"].values == ["s", "m", "l"]
    assert found.effects["size"].mean == pytest.approx([-0.25, 0.75, 1.75], abs=0.05)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["main"] == found.main


def test_nested_conditions_match_brute_force():
    space = ConfigurationSpace({"solver": ["sgd", "adam"], "momentum": (0.0, 1.0)})
    space.add(Float("damping", (0, 1)))
    space.add(EqualsCondition(space["momentum"], space["solver"], "sgd"))
    space.add(GreaterThanCondition(space["damping"], space["momentum"], 0.5))

    def loss(solver, momentum=None, damping=None):
        if solver == "adam":
            return 0.5
        return 2 * momentum + (4 * (damping - 0.5) if momentum > 0.5 else 0)

    values = {"solver": ["sgd", "adam"], "momentum": midpoints(40), "damping": midpoints(40)}
    main, pairs = brute_force(loss, values)
    found = on_space(space, loss, 200)
    assert found.groups["solver and its options"].share == pytest.approx(1, abs=0.01)
    assert found.main == pytest.approx(main, abs=0.01)
    assert {pair: found.pairs[pair] for pair in pairs} == pytest.approx(pairs, abs=0.01)


def test_shares_follow_the_spaces_own_distributions():
    space = ConfigurationSpace({"wide": (-1.0, 1.0)})
    space.add(Float("narrow", (-1, 1), distribution=Normal(0, 0.2)))
    found = on_space(space, lambda wide, narrow: wide + narrow, 80)
    assert found.main["narrow"] == pytest.approx(0.04 / (0.04 + 1 / 3), abs=0.01)


def test_shares_describe_the_space_not_where_the_results_crowd():
    points = np.random.default_rng(0).random((160, 2))
    points[60:, 0] = 0.45 + 0.1 * points[60:, 0]
    found = importance(cube(2), [{"x0": a, "x1": b} for a, b in points], points @ [2, 1])
    assert found.main["x0"] == pytest.approx(0.8, abs=0.01)


def test_intervals_hold_the_true_shares_and_are_not_vacuous():
    truth, held, widths = {"x0": 9 / 14, "x1": 4 / 14, "x2": 1 / 14}, [], []
    for seed in range(12):
        noise = np.random.default_rng(100 + seed).normal(0, 0.4, 50)
        found = on_cube(lambda x, noise=noise: [3, 2, 1, 0] @ x + noise, 4, 50, seed)
        for name, share in truth.items():
            low, high = found.intervals[name]
            held.append(low <= share <= high)
            widths.append(high - low)
    assert np.mean(held) >= 0.8
    assert np.mean(widths) < 0.3


@pytest.mark.parametrize("count", [16, 40, 170])
def test_noise_is_not_called_reliable(count):
    for seed in range(4):
        noise = np.random.default_rng(100 + seed).normal(size=count)
        found = on_cube(lambda x, noise=noise: noise, 6, count, seed)
        assert not found.reliable
        assert "too little" in found.verdict
        assert list(found.main) == list(cube(6))


def test_repeating_noisy_results_does_not_make_them_reliable():
    rng = np.random.default_rng(0)
    configs = [{"x0": a, "x1": b} for a, b in rng.random((30, 2))]
    assert not importance(cube(2), configs * 3, list(rng.normal(size=30)) * 3).reliable


@pytest.mark.parametrize("count", [0, 1, 4, 12])
def test_too_few_results_rank_nothing(count):
    found = on_cube(lambda x: x[1], 2, count)
    assert not found.reliable
    assert found.verdict.startswith("Too few results")
    json.dumps(found.to_dict(), allow_nan=False)


def test_equal_losses_rank_nothing():
    found = on_cube(lambda x: 0 * x[0] + 0.3, 2, 30)
    assert not found.reliable
    assert "do not differ" in found.verdict


def test_huge_and_missing_losses_do_not_drown_the_rest():
    def loss(x):
        losses = 3 * x[0] + x[1]
        losses[:5] = [np.nan, np.inf, -np.inf, 1e300, 1e12]
        return losses

    found = on_cube(loss, 3, 200)
    assert (found.left_out, found.clipped) == (3, 2)
    assert found.reliable
    assert found.main["x0"] == pytest.approx(0.9, abs=0.1)


def test_a_region_of_huge_losses_is_blamed_on_its_parameter():
    found = on_cube(lambda x: 1e6 * (x[0] > 0.85) + x[1], 3, 200)
    assert found.verdict.startswith("x0 matters most")


@pytest.mark.parametrize(
    ("configs", "losses", "complaint"),
    [
        ([{"n": 1, "kind": "a"}], [1, 2], "one loss for each config"),
        ([{"n": 1, "kind": "a"}], ["low"], "numbers"),
        ([{"n": 9, "kind": "a"}], [1], "n = 9, outside"),
        ([{"n": 1.5, "kind": "a"}], [1], "n = 1.5, outside"),
        ([{"n": "1", "kind": "a"}], [1], "n = '1', outside"),
        ([{"n": 1, "kind": "z"}], [1], "kind = 'z', outside"),
        ([{"n": 1, "kinds": "a"}], [1], "Did you mean 'kind'"),
        ([{"n": 1}], [1], "no value for 'kind'"),
        ([[1, "a"]], [1], "mapping"),
    ],
)
def test_bad_input_is_named(configs, losses, complaint):
    with pytest.raises(InputError, match=complaint):
        importance(ConfigurationSpace({"n": (1, 4), "kind": ["a", "b"]}), configs, losses)


def test_two_processes_give_identical_figures():
    script = """
import json, sys
from ConfigSpace import ConfigurationSpace
import hpo.analysis.tables
assert not {"sklearn", "matplotlib"} & set(sys.modules)
from hpo.analysis.importance import importance
space = ConfigurationSpace({"x": (0.0, 1.0), "kind": ["a", "b"]})
print(json.dumps(importance(space, *json.load(sys.stdin)).to_dict()))
"""
    configs = [{"x": index / 30, "kind": "ab"[index % 2]} for index in range(30)]
    losses = np.random.default_rng(0).normal(np.arange(30), 2).tolist()
    command = [sys.executable, "-c", script]
    printed = subprocess.check_output(command, input=json.dumps([configs, losses]), text=True)
    space = ConfigurationSpace({"x": (0.0, 1.0), "kind": ["a", "b"]})
    assert json.loads(printed) == importance(space, configs, losses).to_dict()


def test_a_study_is_described_at_its_highest_supported_budget(simulate):
    def score(config, budget):
        return config["x0"] / budget + config["x1"] * budget / 3

    tables = simulate(180, space=cube(3), score=score, rungs=(1, 3, 27), metric="score")
    found = study_importance(tables)
    assert [check.passes for check in found.checks] == [True, True, False]
    assert found.budget == 3
    assert found.main == pytest.approx({"x0": 0.1, "x1": 0.9, "x2": 0}, abs=0.03)


def test_only_search_jobs_count(simulate):
    tables = simulate(50)
    before = study_importance(tables).to_dict()
    tables.jobs.loc[tables.jobs["purpose"] == "finalist", "score"] = 0.0
    assert study_importance(tables).to_dict() == before


def test_trials_that_crowd_together_cannot_vouch_for_the_fit():
    def rough(points):
        return np.sin(9 * points).sum(axis=1)

    points = np.random.default_rng(0).random((100, 6))
    points[8:] = 0.3 + 0.03 * points[8:]
    found = importance(cube(6), [dict(zip(cube(6), p, strict=True)) for p in points], rough(points))
    assert not found.reliable and found.checks[0].trials < 16


def test_chosen_trials_that_cover_the_space_can(simulate):
    tables = simulate(60)
    tables.jobs["origin"] = "model"
    assert study_importance(tables).verdict.startswith("learning_rate matters most")


def test_a_budget_with_much_wider_intervals_is_not_the_headline(simulate):
    def score(config, budget):
        return (
            4 * config["x0"] + config["x1"]
            if budget < 3
            else np.sin(7 * config["x0"]) + 2 * config["x2"]
        )

    found = study_importance(
        simulate(70, space=cube(3), score=score, rungs=(1, 3), noise=0.08, metric="score")
    )
    low, high = found.checks
    assert high.passes and high.widest_interval > 0.3 > low.widest_interval
    assert found.budget == 1 and high.main["x0"] > high.main["x1"]


def test_a_group_has_its_members_and_their_interactions():
    points = np.random.default_rng(0).random((120, 4))
    losses = 12 * np.prod(points[:, :3] - 0.5, axis=1) + points[:, 0] + 2**0.5 * points[:, 3]
    configs = [dict(zip(cube(4), point, strict=True)) for point in points]
    (group,) = importance(
        cube(4), configs, losses, groups={"a": ["x0", "x1", "x2"]}
    ).groups.values()
    assert group.share == pytest.approx(0.5, abs=0.03)
    assert group.interval[0] <= 0.5 <= group.interval[1]
    with pytest.raises(InputError, match="The group 'a' has 'x9'"):
        importance(cube(4), configs, losses, groups={"a": ["x0", "x9"]})


def test_what_matters_among_good_configs_is_not_what_spoils_the_rest():
    found = on_cube(lambda x: 20 * (x[0] - 0.4).clip(min=0) ** 2 + 0.3 * x[1], 3, 150)
    assert found.main["x0"] > 0.97
    assert found.good_values["x0"] == pytest.approx([0, 0.45], abs=0.06)
    assert found.among_good.passes and found.among_good.main["x1"] > 0.8


def test_the_noise_floor_lies_between_idle_and_real_parameters():
    noise = np.random.default_rng(1).normal(0, 0.15, 80)
    found = on_cube(lambda x: x[0] + 0.5 * x[1] + noise, 6, 80)
    assert [name for name in found.main if found.main[name] > found.noise_floor] == ["x0", "x1"]


@pytest.mark.parametrize(("longest", "inert"), [(64, ["sequence_length"]), (65, [])])
def test_a_length_beyond_every_text_could_not_matter(simulate, longest, inert):
    tables = simulate(30, ceilings={"sequence_length": Ceiling(longest, "texts are short")})
    assert list(study_importance(tables).inert) == inert


def test_a_parameter_that_never_varied_is_not_called_unimportant():
    configs = [{"x0": x, "x1": 0.5} for x in midpoints(20)]
    assert "same value" in importance(cube(2), configs, midpoints(20)).inert["x1"]


def test_divergence_is_blamed_on_the_parameter_that_causes_it(simulate):
    def error(trial, config):
        return "crashed" if trial == 4 else "diverged" if config["x2"] > 0.7 else None

    tables = simulate(120, space=cube(3), score=lambda c, _: c["x0"] ** 0.2, error=error)
    found = study_importance(tables)
    assert next(iter(found.main)) == "x2"
    assert found.left_out == 1
