"""Decides when the labeler fine-tunes, and what becomes of the candidates."""

import math
import time
from importlib.util import find_spec
from pathlib import Path

from atia_core.errors import InputError
from atia_core.health import Level, Status
from atia_labeler.dataset.reader import open_dataset
from atia_labeler.learning.store import Store, in_service_again
from atia_labeler.learning.worker import Job, Worker

COUNT_EVERY_S = 10.0
DRIFT_WAIT_S = 10.0  # For frames of the new kind to be stored, and for a passing shadow to pass.
NEW_SHARE = 0.2  # Of all labels. Rounds thus grow rarer as a place becomes known.
FIRST_REST_S = 60.0  # After a round. It doubles with each that brings nothing,
LONGEST_REST_S = 6 * 3600.0  # up to this.
NOT_INSTALLED = "training is not installed; add the `train` extra (docs/install.md)"


class Loop:
    def __init__(self, job: Job) -> None:
        self.store = Store(job.dataset)
        self.moving = self.drifting = self.informed = False
        self.weights: Path | None = None
        """Of the model in service."""
        self._job, self._settings = job, job.settings.learning
        self._can_train = bool(self._settings.command or find_spec("ultralytics"))
        self._worker: Worker | None = None
        self._cause: str | None = None
        """Of the round that is due or running."""
        self._failure: str | None = None
        """Of the last round."""
        self._trouble: str | None = None
        """What keeps the loop from its housekeeping at present."""
        self._news = Status("learning", Level.OK, "")
        self._counted_s = self._rested_s = -math.inf
        self._steady_s, self._rest_s = time.monotonic(), FIRST_REST_S
        self._new_labels = 0
        self._seen: object = None
        self.keep_house()

    def keep_house(self) -> None:
        """Call this about once a second."""
        self._trouble = None
        if not self.drifting:
            self._steady_s = time.monotonic()
        try:
            if self._worker and not self._worker.running:
                self._finish(self._worker.failure())
            self._follow_the_store()
            if self._settings.learn and self._can_train and time.monotonic() > self._rested_s:
                self._cause = self._cause or self._why_now()
            if self._cause and not self._worker and not self._held:
                self._start()
        except (InputError, OSError) as error:
            self._trouble = str(error)
        if self._worker:
            self._worker.hold(self._held)

    def request(self) -> str:
        if not self._can_train:
            raise InputError(NOT_INSTALLED)
        if self._worker:
            raise InputError("a round is running already")
        self._cause = "a request"
        self.keep_house()
        if not self._cause:
            raise InputError(self._failure)
        return self.status().message

    def promote(self) -> str:
        number = self.store.promote()
        self.keep_house()
        return f"Model {number} is in service."

    def roll_back(self) -> str:
        number = self.store.roll_back()
        self.keep_house()
        return in_service_again(number)

    def status(self) -> Status:
        news = self._news._replace(values={**self._news.values, "new labels": self._new_labels})
        if self._trouble:
            return news._replace(level=Level.WARN, message=self._trouble)
        if self._cause and self._held:
            return news._replace(
                message=f"training is held while the vehicle moves; it is due to {self._cause}"
            )
        if self._worker:
            values = {**news.values, "process": self._worker.pid}
            return news._replace(message=f"training, due to {self._cause}", values=values)
        if self._failure:
            message = f"the last round failed, and changed nothing: {self._failure}"
            return news._replace(level=Level.WARN, message=message)
        return news._replace(message=news.message or ("no round yet" if self._can_train else NOT_INSTALLED))

    def close(self) -> None:
        if self._worker:
            self._worker.close()

    @property
    def _held(self) -> bool:
        return self.moving and self._settings.only_standing and not self._settings.command

    def _why_now(self) -> str | None:
        drifted = time.monotonic() - self._steady_s > DRIFT_WAIT_S
        if not drifted and time.monotonic() - self._counted_s < COUNT_EVERY_S:
            return None
        self._counted_s, labels = time.monotonic(), self._labels_ever()
        self._new_labels = max(labels - self.store.labels_at_last_round(), 0)
        if drifted and labels:
            return "drift"
        return (
            "new labels" if self._new_labels >= max(self._settings.new_labels, NEW_SHARE * labels) else None
        )

    def _labels_ever(self) -> int:
        """Labels that come without images count for nothing."""
        try:
            with open_dataset(self._job.dataset) as dataset:
                return dataset.labels_ever() * dataset.stores_images()
        except InputError:  # It is still empty, or the recorder says what is wrong.
            return 0

    def _start(self) -> None:
        try:
            self._worker = Worker(self._job)
        except OSError as error:
            self._finish(f"it could not be started; {error}")

    def _finish(self, failure: str | None) -> None:
        self.close()
        self._failure, self._worker, self._cause = failure, None, None
        self._rested_s = time.monotonic() + self._rest_s
        # Until a promotion, since a candidate that waits for a person does not end drift.
        self._rest_s = min(2 * self._rest_s, LONGEST_REST_S)

    def _follow_the_store(self) -> None:
        """Commands and other computers change it too."""
        store = self.store
        seen = store.numbers(), store.service()
        if seen == self._seen:
            return
        try:
            if self._settings.promote == "auto" and store.waiting():
                store.promote()
        finally:
            if (weights := store.weights_in_service()) != self.weights:
                self.weights, self._rest_s = weights, FIRST_REST_S
            self.informed = True
        self._news, self._seen = self._describe(), seen

    def _describe(self) -> Status:
        store = self.store
        in_service, latest = store.in_service(), max(store.numbers(), default=None)
        verdict = store.card(latest).verdict if latest else None
        message = (
            f"model {in_service} is in service" if in_service else "no model is in service" * bool(latest)
        )
        if waiting := store.waiting():
            message = f"model {waiting} has passed, and waits; call atia/promote"
        elif verdict and not verdict.passed and latest != in_service:
            message = f"model {latest} was refused; {verdict.reason}"
        return Status("learning", Level.OK, message, {"model in service": in_service or "none"})
