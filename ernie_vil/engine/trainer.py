"""The training loop: steps, logs, checkpoints and validation, resumed wherever it stopped."""

import logging
import signal
import sys
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NoReturn

import paddle

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import write_text
from ernie_vil.engine import checkpoints, devices, loader, processes, run_folder
from ernie_vil.engine.curves import curves_svg
from ernie_vil.engine.history import BAD_STEP_SPAN, History, Window, read_validations
from ernie_vil.engine.progress import Progress
from ernie_vil.engine.settings import TrainSettings
from ernie_vil.engine.signals import StopRequest
from ernie_vil.engine.stepper import BatchTooLargeError, Stepper, Update, memory_remedy
from ernie_vil.engine.task import Batch, Task

_SHORT_RUN_STEPS = 100

logger = logging.getLogger(__name__)


def train(
    task: Task[Any, Any],
    settings: TrainSettings,
    recipe: run_folder.Values,
    movable: Collection[str] = (),
) -> Path:
    """Train, or go on training, to `settings.steps`. Returns the last checkpoint.

    `recipe` is all the run's settings, typed or as JSON values; `settings` replace its "train".
    `movable` are its dotted keys that may change on resume, because `task.identity()` covers what
    they hold.
    After SIGTERM, SIGHUP or Ctrl-C it saves and raises SystemExit, so no later stage starts.
    """
    with ExitStack() as stack:
        if processes.rank() == 0:
            if processes.count() == 1:
                devices.warn_of_wrong_build()
            stack.enter_context(run_folder.claim(settings.output))
        try:
            run = _Run(task, settings, recipe, movable)
            if run.history:
                stack.callback(run.history.close)
            run.finish()
        except MemoryError:
            raise InputError("out of memory", remedy=memory_remedy(settings)) from None
    processes.barrier()
    return checkpoints.path_of(settings.output, settings.steps)


class _Run:
    def __init__(
        self,
        task: Task[Any, Any],
        settings: TrainSettings,
        recipe: run_folder.Values,
        movable: Collection[str],
    ) -> None:
        self.task, self.settings, self.folder = task, settings, settings.output
        if isinstance(recipe, Mapping):
            self.recipe: run_folder.Values = {**recipe, "train": settings}
        else:
            self.recipe = recipe.model_copy(update={"train": settings})
        self.identity = task.identity()
        self.stepper, self.stop, self.window = Stepper(task, settings), StopRequest(), Window()
        # Process 0's view decides, so a node without the folder fails instead of starting anew.
        newest = max(checkpoints.saved_steps(self.folder), default=0)
        self.done = self.saved = processes.gather_objects(newest)[0]
        self.saved_at = time.monotonic()
        if self.done:
            self._resume(movable)
        elif processes.count() > 1:
            for weight in task.model.parameters():
                processes.broadcast(weight.detach(), 0)
        self.history = None
        if processes.rank() == 0:
            run_folder.write_settings(self.folder, self.recipe)
            self.history = History(self.folder, self.done)
            self._tidy()

    def finish(self) -> None:
        steps = range(self.done, self.settings.steps)
        with self.stop.listening():
            validated = [row["step"] for row in read_validations(self.folder)]
            if self.done and processes.gather_objects(self.done not in validated)[0]:
                self._validate_if_due()
            if not steps:
                logger.info("%s has already finished its %d steps", self.folder, self.done)
                return
            device = f"{processes.count()} x {paddle.get_device().partition(':')[0]}"
            precision = self.stepper.precision if devices.on_gpu() else "float32"
            verb = f"Resuming from step {self.done} of" if self.done else "Training to step"
            logger.info("%s %d on %s in %s", verb, steps.stop, device, precision)
            if (idle := processes.count() - len(self.task.plan(self.done))) > 0:
                logger.warning(f"warning: {idle} processes get no example. Raise train.batch_size.")
            with loader.prepared_steps(self.task, self.settings, steps) as prepared:
                progress = Progress(self.done, steps.stop)
                with progress.shown():
                    for _ in steps:
                        with progress.timing("data"):
                            batches = next(prepared)
                        self._step(self._agree_to_go_on(batches), progress)

    def _resume(self, movable: Collection[str]) -> None:
        checkpoint = checkpoints.path_of(self.folder, self.done)
        state = checkpoints.read_state(checkpoint)
        free = [*movable, *(f"train.{name}" for name in self.settings.free_on_resume())]
        run_folder.refuse_changes(self.folder, state["recipe"], self.recipe, free)
        unshared = set(self.identity) ^ set(state["identity"])  # another release saved it
        tolerated = self.task.tolerated_changes()
        exempt = {*unshared, *tolerated}
        run_folder.refuse_changes(self.folder, state["identity"], self.identity, exempt)
        for name, notice in tolerated.items():
            if state["identity"].get(name) != self.identity[name]:
                logger.warning(f"warning: {notice}")
        if unchecked := sorted(unshared & set(self.identity) - set(tolerated)):
            logger.warning(
                "warning: an earlier release saved this run, so these are taken to be unchanged: "
                f"{', '.join(unchecked)}"
            )
        if self.done > self.settings.steps:
            problem = f"train.steps is {self.settings.steps}, but {self.done} steps are done"
            raise InputError(problem, self.folder, remedy="Raise it, or set another train.output.")
        if self.done == self.settings.steps:
            self.task.restore(checkpoint)
        else:
            checkpoints.restore(self.stepper, checkpoint, state)
        self.window = Window(**state["log"])

    def _agree_to_go_on(self, batches: loader.Prepared) -> list[Batch[Any]]:
        """Between steps, the processes act together on what only one of them may have seen."""
        minutes = self.settings.save_minutes
        stale = 0 < minutes * 60 <= time.monotonic() - self.saved_at
        unread = isinstance(batches, Exception)
        stop, stale, unread = processes.any_process(bool(self.stop.signal), stale, unread)
        if stale and not stop:  # a scheduler leaves only seconds after its signal
            self._conclude()
        if stop or stale or unread:
            self._save()
        if stop:
            self._exit()
        if unread:
            raise next(filter(None, processes.gather_objects(_error_in(batches))))
        assert isinstance(batches, list)
        return batches

    def _step(self, batches: list[Batch[Any]], progress: Progress) -> None:
        step, settings = self.done, self.settings
        try:
            with progress.timing("update"):
                update = self.stepper.update(step, batches)
        except BatchTooLargeError:
            self._save()
            raise
        self.done += 1
        progress.advance(self.done, update)
        self._log(step, update, progress)
        if not update.applied:
            logger.warning("warning: skipped step %d: its loss or gradient is not finite", step)
            if len(self.window.bad_steps) >= settings.bad_step_limit:
                self._give_up(step)
        if self._is_due(settings.save_steps) or self._is_due(settings.validate_steps):
            self._conclude()
            self._save()
            self._validate_if_due()

    def _log(self, step: int, update: Update, progress: Progress) -> None:
        self.window.add(step, update)
        steps = self.settings.steps
        if steps <= _SHORT_RUN_STEPS or step % self.settings.log_steps == 0 or step == steps - 1:
            row = self.window.take_row(step, update.learning_rate)
            if self.history:
                self.history.add_metrics(row, progress.speed())

    def _is_due(self, interval: int) -> bool:
        return self.done == self.settings.steps or (interval > 0 and self.done % interval == 0)

    def _conclude(self) -> None:
        if self.saved < self.done:
            with self._predicting():
                self.task.conclude()

    def _save(self) -> None:
        if self.saved < self.done:
            if self.history:
                self.history.flush_to_disk()
            checkpoint = checkpoints.path_of(self.folder, self.done)
            state = {"recipe": self.recipe, "identity": self.identity, "log": asdict(self.window)}
            checkpoints.save(self.stepper, checkpoint, run_folder.plain(state))
            self._tidy()
            processes.barrier()
        self.saved, self.saved_at = self.done, time.monotonic()

    def _validate_if_due(self) -> None:
        """After the save, so that a long or failing validation loses no training."""
        if not self._is_due(self.settings.validate_steps):
            return
        with self.stop.nothing_to_save(), self._predicting():
            if processes.any_process(bool(self.stop.signal))[0]:
                self._exit()
            found = self.task.validate()
        if found and self.history:
            logger.info("step %d: validation score %.4f", self.done, found.score)
            self.history.add_validation(self.done, found)
            self._tidy()

    @contextmanager
    def _predicting(self) -> Iterator[None]:
        self.task.model.eval()
        mixed = self.task.validates_in_mixed_precision
        with paddle.no_grad(), devices.autocast(self.stepper.precision if mixed else "float32"):
            yield
        self.task.model.train()

    def _tidy(self) -> None:
        if self.history:
            checkpoints.tidy(self.folder, self.history.scores(), self.settings.keep_checkpoints)
            if picture := curves_svg(self.folder):
                with suppress(OSError):  # no reason to stop; the next save draws it again
                    write_text(self.folder / "curves.svg", picture)

    def _exit(self) -> NoReturn:
        logger.info("Stopped after %d steps. The same command resumes.", self.done)
        sys.exit(128 + (self.stop.signal or signal.SIGTERM))

    def _give_up(self, step: int) -> NoReturn:
        self._save()
        own = [
            self.task.describe(example)
            for example in loader.own_examples(self.task, step)
            if not self.stepper.is_finite(step, self.task.collate([example]))
        ]
        culprits = [name for names in processes.gather_objects(own) for name in names]
        batch = [self.task.describe(example) for example in self.task.plan(step)]
        if 0 < len(culprits) < len(batch):
            cause = f"in step {step} it comes from {list_some(culprits, 10)}"
            remedy = "Correct or remove those examples"
        else:
            cause = f"no example of step {step} stands out among {list_some(batch, 10)}"
            remedy = "Check the data, lower train.learning_rate or set train.precision=float32"
        raise InputError(
            f"the loss or gradient was not finite in {len(self.window.bad_steps)} of the last "
            f"{min(self.done, BAD_STEP_SPAN)} steps; {cause}",
            remedy=f"{remedy}, and start a new run from {self.folder / 'last'}, whose weights are "
            "sound. To go on skipping such steps, raise train.bad_step_limit.",
        )


def _error_in(batches: loader.Prepared) -> Exception | None:
    return batches if isinstance(batches, Exception) else None
