"""Learning to tag and link a form's entities, or to classify pages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import paddle.nn.functional as F
from paddle import Tensor

from ernie_vil.data.epochs import Draw
from ernie_vil.engine.task import Batch, Peers, Validation
from ernie_vil.lilt import tagging
from ernie_vil.lilt.formats.pages import Page
from ernie_vil.lilt.links import candidate_pairs
from ernie_vil.lilt.predicting import Linking
from ernie_vil.lilt.scoring import gold_links, score_pages
from ernie_vil.lilt.task import PageTask
from ernie_vil.lilt.windows import Tokens, Windows
from ernie_vil.nn.losses import cross_entropy
from ernie_vil.nn.upload import upload


@dataclass(frozen=True)
class LinkInputs:
    entity_rows: np.ndarray
    questions: np.ndarray
    """[P]: places in `entity_rows`."""
    answers: np.ndarray
    features: np.ndarray
    linked: np.ndarray


@dataclass(frozen=True)
class FormInputs:
    windows: Windows
    word_rows: np.ndarray
    tags: np.ndarray
    links: LinkInputs | None


class FormTask(PageTask[FormInputs]):
    """One encoder serves both heads. Links are learnt between the annotated entities."""

    loss_names = ("tags", "links")

    def collate(self, examples: Sequence[Draw]) -> Batch[FormInputs]:
        pages, tokens = [self.pages[d.item] for d in examples], [self.tokens(d) for d in examples]
        windows, names = self.pack(tokens), tagging.plain_tags(self.model.card.heads.tags)
        rows, tags = [], []
        for page, own, own_rows in zip(pages, tokens, windows.rows, strict=True):
            rows.append(own_rows[own.first[own.order[own.leads]]])
            tags.append(tagging.gold_tags(page.entities or (), own, names))
        links = self._links(pages, tokens, windows)
        inputs = FormInputs(windows, np.concatenate(rows), np.concatenate(tags), links)
        counts = {"tags": len(inputs.tags), "links": len(np.unique(links.answers)) if links else 0}
        return Batch(inputs, counts, len(pages))

    def losses(self, inputs: FormInputs, peers: Peers) -> Mapping[str, Tensor]:
        states = self.model(inputs.windows)
        losses = {
            "tags": cross_entropy(self.model.tag_logits(states, inputs.word_rows), inputs.tags)
        }
        if links := inputs.links:
            sides = self.model.links.sides(self.model.read(states, links.entity_rows))
            logits = self.model.links(sides, links.questions, links.answers, links.features)
            wanted = upload(np.asarray(links.linked, np.float32))
            loss = F.binary_cross_entropy_with_logits(logits, wanted, reduction="sum")
            losses["links"] = loss * self.recipe.forms.link_weight
        return losses

    def validate(self) -> Validation | None:
        if not self.held_out:
            return None
        found = score_pages(self.model, self.held_out, Linking())
        scores = [found[measure]["f1"] for measure in ("entities", "relations") if measure in found]
        return Validation(sum(scores) / len(scores), found)

    def _links(
        self, pages: list[Page], tokens: list[Tokens], windows: Windows
    ) -> LinkInputs | None:
        kinds = self.model.card.heads.links
        if not kinds:
            return None
        parts, start = [], 0
        for page, own, rows in zip(pages, tokens, windows.rows, strict=True):
            pairs, gold = (
                candidate_pairs(page.entities or (), kinds, own),
                set(gold_links(page, kinds)),
            )
            linked = np.array([pair in gold for pair in pairs.as_list()], bool)
            ends = pairs.questions + start, pairs.answers + start
            parts.append((rows[pairs.tokens], *ends, pairs.features, linked))
            start += len(pairs.tokens)
        links = LinkInputs(*map(np.concatenate, zip(*parts, strict=True)))
        return links if len(links.linked) else None


@dataclass(frozen=True)
class ClassInputs:
    windows: Windows
    classes: np.ndarray


class ClassTask(PageTask[ClassInputs]):
    loss_names = ("classes",)

    def collate(self, examples: Sequence[Draw]) -> Batch[ClassInputs]:
        names = self.model.card.heads.classes
        classes = np.array([names.index(self.pages[draw.item].label) for draw in examples])
        windows = self.pack([self.tokens(draw) for draw in examples])
        return Batch(ClassInputs(windows, classes), {"classes": len(classes)}, len(classes))

    def losses(self, inputs: ClassInputs, peers: Peers) -> Mapping[str, Tensor]:
        logits = self.model.class_logits(self.model(inputs.windows), inputs.windows)
        return {"classes": cross_entropy(logits, inputs.classes)}

    def validate(self) -> Validation | None:
        if not self.held_out:
            return None
        found = score_pages(self.model, self.held_out, Linking())
        return Validation(found["accuracy"], found)
