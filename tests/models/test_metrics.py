import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, confusion_matrix, f1_score

from hpo.errors import InputError
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.source import Source
from hpo.models.metrics import check_metric, guesses_needed, score
from hpo.prediction_files import evaluate_predictions

PATENT, PATHS, FLAT = LabelScheme("patent", "subgroup"), LabelScheme("path"), LabelScheme()
LCA = ("lca_precision", "lca_recall", "lca_f1")
# The guess, the true labels, and the precision, recall and F1 that HEMKit gives.
WORKED = [
    ("G06F", ["G06F"], (1, 1, 1)),
    ("G06F", ["G06K"], (1 / 2, 1 / 2, 1 / 2)),
    ("G06F", ["G01N"], (1 / 3, 1 / 3, 1 / 3)),
    ("G06F", ["H04L"], (1 / 4, 1 / 4, 1 / 4)),
    ("G06F", ["G06F", "G06K"], (1, 2 / 3, 4 / 5)),
    ("G06F", ["G06F", "G01N"], (2 / 3, 1 / 2, 4 / 7)),
    ("G06F", ["G06F", "H04L"], (1 / 2, 2 / 5, 4 / 9)),
    ("G06F", ["G06K", "H04L"], (1 / 2, 1 / 3, 2 / 5)),
    ("G06F", ["H04L", "H04W"], (1 / 4, 1 / 5, 2 / 9)),
    ("G06F", ["G06F", "G06K", "H04L"], (3 / 4, 3 / 7, 6 / 11)),
    ("F02D 41/02", ["F02D 41/14"], (1 / 2, 1 / 2, 1 / 2)),
    ("A61K 31/00", ["A61K 9/00"], (1 / 3, 1 / 3, 1 / 3)),
]

label = st.lists(st.sampled_from("abc"), min_size=1, max_size=4).map("/".join)
labels = st.lists(label, min_size=1, max_size=5, unique=True)
documents = st.lists(st.tuples(labels, labels), min_size=1, max_size=12)
seeded = settings(derandomize=True, deadline=None, max_examples=60)


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture
def evaluate(tmp_path):
    def run(predictions, truths, **options):
        """Each is a list of an id and its labels."""
        rows = [{"id": name, "text": f"Text {name}", "labels": codes} for name, codes in truths]
        source = Source((str(write_lines(tmp_path / "data.jsonl", rows)),), **options)
        rows = [{"id": name, "labels": codes} for name, codes in predictions]
        return evaluate_predictions(write_lines(tmp_path / "guesses.jsonl", rows), source)

    return run


@pytest.mark.parametrize(("guess", "truths", "expected"), WORKED)
def test_worked_lca_examples(guess, truths, expected):
    assert [score(name, [[guess]], [truths], PATENT) for name in LCA] == pytest.approx(expected)


def test_worked_examples_as_one_data_set(evaluate):
    guesses = [(number, [case[0]]) for number, case in enumerate(WORKED)]
    figures = evaluate(guesses[::-1], enumerate(case[1] for case in WORKED)).to_dict()
    assert [round(figures[name], 6) for name in LCA] == [0.548611, 0.453770, 0.491685]


def climb(node):
    return [node, *climb(node.rpartition("/")[0])] if node else [""]


def lca_by_climbing(guess, truths):
    guessed, true = set(), set()
    for truth in truths:
        meeting = next(node for node in climb(guess) if node in climb(truth))
        guessed |= set(climb(guess)) - set(climb(meeting)[1:])
        true |= set(climb(truth)) - set(climb(meeting)[1:])
    precision, recall = (len(guessed & true) / len(side) for side in (guessed, true))
    return precision, recall, 2 / (1 / precision + 1 / recall)


@seeded
@given(documents)
def test_lca_agrees_with_brute_force_on_uneven_trees(pairs):
    each = [lca_by_climbing(guesses[0], truths) for guesses, truths in pairs]
    expected = [sum(column) / len(pairs) for column in zip(*each, strict=True)]
    assert [score(n, *zip(*pairs, strict=True), PATHS) for n in LCA] == pytest.approx(expected)


@seeded
@given(documents)
def test_accuracy_and_macro_f1_agree_with_scikit_learn(pairs):
    guesses, truths = zip(*pairs, strict=True)
    firsts, mains = [each[0] for each in guesses], [each[0] for each in truths]
    assert score("accuracy", guesses, truths, FLAT) == pytest.approx(accuracy_score(mains, firsts))
    expected = f1_score(mains, firsts, average="macro")
    assert score("macro_f1", guesses, truths, FLAT) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "expected", "needed"),
    [
        ("accuracy", 1, 1),
        ("top_2_accuracy", 2, 2),
        ("three_guesses", 3, 3),
        ("top_4_accuracy", 4, 4),
        ("all_categories", 3, 1),
        ("all_categories_top3", 2, 1),
    ],
)
def test_ranked_measures(name, expected, needed):
    truths = ["a", "bxa", "cxya", "d", "e"]
    assert score(name, ["abcd"] * 5, truths, FLAT) == expected / 5
    assert guesses_needed(name) == needed


def test_a_level_counts_the_documents_that_reach_it():
    guesses = [["a/x"]] * 5
    truths = [["a/x"], ["a/y"], ["a/x/deep"], ["b/x"], ["a"]]
    assert score("level_1_accuracy", guesses, truths, PATHS) == 4 / 5
    assert score("level_2_accuracy", guesses, truths, PATHS) == 2 / 4
    assert score("level_2_accuracy_given_parent", guesses, truths, PATHS) == 2 / 3
    with pytest.raises(InputError, match="4 levels"):
        score("level_4_accuracy", guesses, truths, PATHS)


def test_unknown_metrics_suggest_the_nearest():
    check_metric("main_group_accuracy_given_parent", PATENT)
    with pytest.raises(InputError, match="Did you mean 'lca_f1'"):
        check_metric("LCA-F1", FLAT)
    with pytest.raises(InputError, match="not a metric for these labels"):
        check_metric("subgroup_accuracy", LabelScheme("patent", "subclass"))


def test_figures_intervals_and_errors(evaluate):
    mains = ["G06F", "G06F", "G06K", "G01N", "H04L", "H04L", "A61K"]
    firsts = ["G06F", "G06F", "G06F", "G06F", "G06F", "G06F", "A61K"]
    evaluation = evaluate(enumerate(firsts), enumerate(mains))
    figures = json.loads(json.dumps(evaluation.to_dict("subclass"), allow_nan=False))

    wilson = binomtest(3, 7).proportion_ci(method="wilson")
    assert figures["intervals"]["accuracy"] == pytest.approx(list(wilson))
    assert evaluation.headline() == "accuracy 42.9% (95% interval 15.8% to 75.0%) on 7 documents"
    assert figures["class_accuracy_given_parent"] == 4 / 5
    errors = [(kind["right_down_to"], kind["documents"]) for kind in figures["errors"]]
    assert errors == [(None, 2), ("section", 1), ("class", 1)]
    assert figures["errors"][2]["examples"][0]["text"] == "Text 2"
    assert figures["confused_pairs"][0] == {"true": "H04L", "predicted": "G06F", "documents": 2}

    expected, place = confusion_matrix(mains, firsts), sorted(set(mains)).index
    for cell in figures["confusion"]["cells"]:
        expected[place(cell["true"]), place(cell["predicted"])] -= cell["documents"]
    assert not expected.any()
    for name in (name for name, value in figures.items() if isinstance(value, float)):
        check_metric(name, evaluation.scheme)


def test_codes_are_compared_at_a_level_that_both_sides_reach(evaluate):
    fine, coarse = [(1, ["g06f 17/30", "G06F 3/01", "H04L 9/32"])], [(1, ["G06F"])]
    assert evaluate(fine, coarse).to_dict()["accuracy"] == 1
    assert evaluate(coarse, fine).to_dict()["accuracy"] == 1
    assert evaluate(fine, [(1, ["H04W 4/00"])], level="class").to_dict()["top_2_accuracy"] == 1
    with pytest.raises(InputError, match="stop at the subclass"):
        evaluate(coarse, fine, level="subgroup")


def test_skipped_rows_need_no_prediction_and_may_have_one(evaluate):
    truths = [(1, ["x"]), (2, []), (3, []), (4, ["y"])]
    figures = evaluate([(1, ["x"]), (2, ["x"]), (4, [])], truths).to_dict()
    assert (figures["documents"], figures["skipped"]) == (2, {"no label": 2})
    assert figures["accuracy"] == figures["lca_f1"] == 1 / 2


@pytest.mark.parametrize(
    ("predicted", "true", "message"),
    [
        ("a", "ab", "no prediction for the id 'b'"),
        ("abc", "a", "line 2: .* lacks the ids 'b', 'c'"),
        ("aba", "ab", "line 3: the id 'a' is repeated"),
        ("ab", "abb", "repeats the id 'b'"),
        ("", "a", "holds no prediction"),
    ],
)
def test_ids_must_match(evaluate, predicted, true, message):
    with pytest.raises(InputError, match=message):
        evaluate([(name, ["x"]) for name in predicted], [(name, ["x"]) for name in true])


@pytest.mark.parametrize("fault", [["unsure"], [["G06F", 0.5]], {"G06F": 0.5}])
def test_a_bad_prediction_names_its_line(evaluate, fault):
    with pytest.raises(InputError, match=r"guesses\.jsonl, line 2"):
        evaluate([(1, ["G06F"]), (2, fault)], [(1, ["G06F"]), (2, ["H04L"])])
