"""The worst errors of VQA, referring expressions and VCR."""

from collections import Counter
from pathlib import Path

import numpy as np

from ernie_vil.app.pictures.boxes import PALETTE, Mark
from ernie_vil.app.report.findings import Figure, Findings, Mistake, Mistakes, one_a_photo
from ernie_vil.formats.vcr import sentence_text
from ernie_vil.metrics.boxes import iou
from ernie_vil.metrics.intervals import percent_report
from ernie_vil.metrics.vqa import question_accuracies, vqa_accuracy
from ernie_vil.model.building import load_model
from ernie_vil.tasks import workflows
from ernie_vil.tasks.annotated import describe_place, require_readable
from ernie_vil.tasks.recipe import Recipe
from ernie_vil.tasks.refcoco.expressions import Candidates, frame_of
from ernie_vil.tasks.refcoco.recipe import RefcocoRecipe
from ernie_vil.tasks.refcoco.workflow import choose_boxes
from ernie_vil.tasks.vcr.predictions import predict
from ernie_vil.tasks.vcr.recipe import VcrRecipe
from ernie_vil.tasks.vcr.workflow import held_out
from ernie_vil.tasks.vqa.questions import given_answers, open_questions
from ernie_vil.tasks.vqa.recipe import VqaRecipe
from ernie_vil.tasks.vqa.workflow import best_answers, each_once


def vqa(recipe: VqaRecipe, path: Path, split: str, count: int) -> Findings:
    model = load_model(path, ["vqa"], recipe.model)
    rows = open_questions(recipe, [split], given_answers(recipe) or model.answers, training=False)
    require_readable(model, rows)
    rows.is_labelled(required=True)
    (items, questions), all_photos = each_once(rows), rows.photos()
    photos = [all_photos[item] for item in items]
    answers, logits = best_answers(model, rows, items)
    scores = np.exp(-np.logaddexp(0, np.negative(logits)))
    credit = question_accuracies(questions, answers)

    def mistake(at: int) -> Mistake:
        question = questions[at]
        votes = Counter(question.scores or question.answers).most_common(4)
        expected = (f"{text} ({n:g})" if n != 1 else text for text, n in votes)
        facts = {"Expected": ", ".join(expected), "Answered": f"{answers[at]} ({scores[at]:.2f})"}
        figure = Figure(rows.photo(items[at]), frame_of(rows.regions(items[at])))
        return Mistake(question.text, facts, [figure], describe_place(rows, items[at]))

    wrong = sorted((at for at in range(len(items)) if not credit[at]), key=lambda at: -scores[at])
    worst = list(map(mistake, one_a_photo(((at, photos[at]) for at in wrong), count)))
    metrics = percent_report(credit, photos) | vqa_accuracy(questions, answers)
    order = "The answers that earned nothing, and that the model was surest of."
    return Findings({**metrics, "questions": len(items)}, [Mistakes("Answers", order, worst)])


def refcoco(recipe: RefcocoRecipe, path: Path, split: str, count: int) -> Findings:
    model = load_model(path, ["refcoco"], recipe.model)
    candidates = Candidates(recipe, [split], training=False)
    rows, photos = candidates.rows, candidates.rows.photos()
    require_readable(model, rows)
    rows.is_labelled(required=True)
    choices = choose_boxes(model, candidates)

    def mistake(item: int) -> Mistake:
        expression, choice = rows[item], choices[item]
        assert expression.box is not None
        marks = [Mark(choice.box, "chosen", PALETTE[0]), Mark(expression.box, "target", PALETTE[1])]
        frame = expression.size or frame_of(rows.regions(item))
        facts = {
            "Overlap (IoU)": f"{iou(choice.box, expression.box):.2f}",
            "Cause": "another box was right" if choice.covered else "no candidate box was right",
        }
        figure = Figure(rows.photo(item), frame, marks=marks)
        return Mistake(expression.text, facts, [figure], describe_place(rows, item))

    wrong = [item for item, choice in enumerate(choices) if not choice.hit]
    wrong.sort(key=lambda item: (not choices[item].covered, -choices[item].logit))
    worst = list(map(mistake, one_a_photo(((item, photos[item]) for item in wrong), count)))
    metrics = percent_report([choice.hit for choice in choices], photos) | {
        "covered": round(100 * float(np.mean([choice.covered for choice in choices])), 2),
        "expressions": len(choices),
    }
    order = "The wrong boxes that the model was surest of, first where a right one was on offer."
    return Findings(metrics, [Mistakes("Boxes", order, worst)])


def vcr(recipe: VcrRecipe, path: Path, split: str, count: int) -> Findings:
    subtasks = list(dict.fromkeys(recipe.vcr.subtasks))
    model = load_model(path, [f"vcr_{subtask}" for subtask in subtasks], recipe.model)
    examples = held_out(model, recipe, split)
    examples.require_labels()
    questions, found = examples.all_questions(), predict(model, recipe, examples, subtasks)

    def mistakes(title: str, chances: np.ndarray, rationales: bool) -> Mistakes:
        labels = np.array([q.rationale_label if rationales else q.answer_label for q in questions])
        own, chosen = chances[np.arange(len(labels)), labels], chances.argmax(1)

        def mistake(item: int) -> Mistake:
            one = questions[item]
            names = [f"[{kind} {number}]" for number, kind in enumerate(one.objects)]
            choices = one.rationale_choices if rationales else one.answer_choices
            facts = {
                role: f"{sentence_text(choices[at], names)} ({chances[item, at]:.0%})"
                for role, at in (("Right", labels[item]), ("Chosen", chosen[item]))
            }
            if rationales:
                answer = one.answer_choices[one.answer_label or 0]
                facts = {"Answer": sentence_text(answer, names), **facts}
            figure = Figure(one.img_fn or one.img_id, frame_of(examples[item].detected))
            return Mistake(sentence_text(one.question, names), facts, [figure], one.annot_id)

        wrong = (item for item in np.argsort(own).tolist() if chosen[item] != labels[item])
        worst = one_a_photo(((item, questions[item].img_id) for item in wrong), count)
        order = "The questions whose right choice got the least probability."
        return Mistakes(title, order, list(map(mistake, worst)))

    groups = []
    if found.answers is not None:
        groups.append(mistakes("Answers", found.answers, rationales=False))
    if found.rationales is not None:
        groups.append(mistakes("Rationales", found.rationales[:, 0], rationales=True))
    return Findings({**found.accuracy(questions), "questions": len(questions)}, groups)


def metrics_only(recipe: Recipe, path: Path, split: str, count: int) -> Findings:
    metrics = workflows.evaluate(recipe, path, split)
    return Findings({name: value for name, value in metrics.items() if name != "split"})
