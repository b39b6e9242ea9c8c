"""The worst errors of `classify`, and of a user's own task."""

from pathlib import Path

import numpy as np
import paddle

from ernie_vil.app.report.findings import Figure, Findings, Mistake, Mistakes, one_a_photo
from ernie_vil.tasks.table.task import TableRecipe, TableTask
from ernie_vil.tasks.table.workflow import Split, row_losses


def examine(
    kind: type[TableTask], recipe: TableRecipe, path: Path, name: str, count: int
) -> Findings:
    split = Split.held_out(kind, recipe, path, name)
    task, table, targets = split.task, split.table, split.targets
    logits = split.all_logits()
    losses = row_losses(task, paddle.to_tensor(logits), targets).numpy()

    def mistake(item: int) -> Mistake:
        row = table[item]
        cells = {column: row.values[column] for column in task.labels}
        predicted = list(task.prediction(logits[item]).items())[:8]
        facts = {f"True {column}": str(cell) for column, cell in cells.items()}
        facts |= {key: f"{x:.3g}" if isinstance(x, float) else str(x) for key, x in predicted}
        figures = list(map(Figure.of, table.regions(item)))
        return Mistake(row.text("text"), facts, figures, f"{row.path}:{row.line}")

    ranked = ((item, table.photos(item)[0]) for item in np.argsort(-losses).tolist())
    worst = list(map(mistake, one_a_photo(ranked, count)))
    metrics = {**split.metrics(logits), "rows": len(table)}
    return Findings(metrics, [Mistakes("Rows", "The rows with the highest loss.", worst)])
