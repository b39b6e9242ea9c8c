"""One test for each rule of the official scorer."""

import pytest

from ernie_vil.formats.vqa import Question
from ernie_vil.metrics.vqa import (
    SoftScores,
    answer_accuracy,
    build_answer_list,
    most_frequent_answers,
    normalise,
    vqa_accuracy,
)


def question(answers, kind="what", answer_type="other"):
    fields = {"question_id": "0", "image": "0", "text": "What is it?", "answers": tuple(answers)}
    return Question(**fields, question_type=kind, answer_type=answer_type)


@pytest.mark.parametrize(("matches", "credit"), [*enumerate([0, 0.3, 0.6, 0.9] + [1] * 7)])
def test_each_annotator_is_left_out_in_turn(matches, credit):
    answers = ["dog"] * matches + ["cat"] * (10 - matches)
    assert answer_accuracy("dog", answers) == pytest.approx(credit)


def test_white_space_is_always_cleaned_on_both_sides():
    assert answer_accuracy(" hot\tdog\n", ["hot\ndog "] * 10) == 1


def test_unanimous_answers_are_compared_as_they_are():
    assert answer_accuracy("Yes", ["yes"] * 10) == 0
    assert answer_accuracy("two", ["2"] * 10) == 0
    assert answer_accuracy("Yes", ["yes"] * 9 + ["yes\n"]) == 0


def test_other_answers_are_normalised_on_both_sides():
    assert answer_accuracy("Two", ["2"] * 9 + ["3"]) == 1
    assert answer_accuracy("2", ["Two."] * 9 + ["3"]) == 1


@pytest.mark.parametrize("mark", ';/[]"{}()=+\\_-><@`,?!')
def test_a_mark_becomes_a_space_unless_it_touches_one_anywhere(mark):
    assert normalise(f"x{mark}y") == "x y"
    assert normalise(f"x{mark}y {mark}z") == normalise(f"x{mark}y{mark} z") == "xy z"


def test_a_comma_between_digits_deletes_every_mark():
    assert normalise("1,000 t-shirts") == "1000 tshirts"


def test_apostrophes_and_colons_stay():
    assert normalise("man's 10:30") == "man's 10:30"


def test_a_period_stays_only_before_a_digit():
    assert normalise("st. 3.5 .5 7.") == "st 3.5 .5 7"


def test_only_32_periods_are_deleted():
    assert normalise("x" + "." * 34) == "x.."


def test_letter_case_number_words_and_articles():
    assert normalise("The None a ZERO an ten eleven") == "0 0 10 eleven"


def test_contractions():
    assert normalise("dont couldnt've couldn'tve twas") == "don't couldn't've couldn't've 'twas"
    assert normalise("its well shed lets shes") == "its well shed lets shes"


def test_capitalised_contractions_never_match_and_one_is_reversed():
    assert normalise("Im Ive") == "im ive"
    assert normalise("somebody'd somebodyd") == "somebodyd somebodyd"


def test_the_report_is_in_percent_to_two_decimals_by_type():
    questions = [
        question(["yes"] * 10, "is", "yes/no"),
        question(["red"] * 9 + ["blue"]),
        question(["red"] * 10),
    ]
    report = vqa_accuracy(questions, ["yes", "blue", "blue"])
    assert "a013f00" in report.pop("scorer")
    assert report == {
        "accuracy": 43.33,
        "answer_types": {"other": 15, "yes/no": 100},
        "question_types": {"is": 100, "what": 15},
    }


def test_a_users_few_answers_are_all_accepted():
    assert [answer_accuracy(p, ["Two", "a pair"]) for p in ("2", "pair", "3")] == [1, 1, 0]
    assert "a013f00" not in vqa_accuracy([question(["2"])], ["2"])["scorer"]


def test_a_built_list_keeps_the_spelling_that_scores():
    questions = [question(["t-shirt"] * 10), question(["t shirt"] * 2 + ["Two"] + ["2"] * 7)]
    answers = build_answer_list(questions)
    assert answers == ["t-shirt", "2"] and build_answer_list(questions, size=1) == ["t-shirt"]
    for each in questions:
        earned = {n: answer_accuracy(answer, each.answers) for n, answer in enumerate(answers)}
        assert SoftScores(answers)(each) == {n: credit for n, credit in earned.items() if credit}


def test_the_baseline_answers_by_question_type():
    train = [question(["yes"] * 10, "is")] * 3 + [question([c] * 10) for c in ("red", "red", "tan")]
    asked = [question([], kind) for kind in ("what", "is", "unseen")]
    assert most_frequent_answers(train, asked) == ["red", "yes", "yes"]
