"""Retrieval as the commands see it."""

import shutil
from pathlib import Path

from ernie_vil.core.files import cache_folder
from ernie_vil.data.array_cache import key_of
from ernie_vil.engine import devices, processes
from ernie_vil.formats.retrieval_results import write_scores
from ernie_vil.metrics.recall import recall
from ernie_vil.model.building import require_heads
from ernie_vil.nn.weights import weights_digest
from ernie_vil.tasks.base import Metrics, Workflow
from ernie_vil.tasks.captioned import (
    caption_digests,
    check_captions,
    load_on_captions,
    start_on_captions,
)
from ernie_vil.tasks.recipe import Recipe
from ernie_vil.tasks.retrieval.ranking import rank
from ernie_vil.tasks.retrieval.task import RetrievalRecipe, RetrievalTask


def build(recipe: RetrievalRecipe) -> RetrievalTask:
    heads = ["match", "contrast"] if recipe.retrieval.contrast else ["match"]
    model, corpus = start_on_captions(
        recipe,
        heads,
        reference_captions=recipe.retrieval.reference_captions,
        kept_heads=["contrast"],
    )
    return RetrievalTask(model, recipe, corpus)


def evaluate_recall(
    recipe: Recipe, path: Path, split: str, out: Path | None, shortlist: int | None
) -> Metrics:
    model, corpus = load_on_captions(recipe, path, [], split)
    shortlist = shortlist if model.config.has_joint_part else 0
    require_heads(list(model.heads), ["contrast" if shortlist == 0 else "match"], path)
    limits = recipe.data.max_length, recipe.data.max_regions
    precision = devices.resolve_precision(recipe.train.precision)
    key = key_of(weights_digest(model), model.config, corpus.key, limits, shortlist, precision)
    progress = cache_folder("evaluations") / key
    ranking = rank(model, corpus, shortlist, progress)
    _, first_captions, true_photo = corpus.photos
    metrics: Metrics = dict(recall(ranking.scores, true_photo))
    exact = ranking.matched_pairs == ranking.scores.size
    metrics["mode"] = (
        "exact" if exact else f"rerank top {shortlist}" if shortlist else "shortlist alone"
    )
    if ranking.shortlist_scores is not None and ranking.matched_pairs:
        metrics["shortlist_alone"] = recall(ranking.shortlist_scores, true_photo)
    if out and processes.rank() == 0:
        names = [corpus.image_name(caption) for caption in first_captions]
        write_scores(
            out,
            ranking.scores,
            names,
            list(map(corpus.sentence_id, range(len(corpus)))),
            true_photo,
        )
    processes.barrier()  # hours of scoring are kept until the result file is whole
    shutil.rmtree(progress, ignore_errors=True)
    return metrics | {
        "captions": len(corpus),
        "photos": len(first_captions),
        "pairs_through_co_layers": ranking.matched_pairs,
        "features": corpus.features.identity.model_dump(exclude={"class_names"}),
    }


WORKFLOW = Workflow(
    recipe=RetrievalRecipe,
    build=build,
    evaluate=lambda recipe, model, split, out: evaluate_recall(
        recipe, model, split, out, recipe.retrieval.shortlist
    ),
    check=check_captions,
    digests=caption_digests,
    movable=["retrieval.hard_negatives"],
)
