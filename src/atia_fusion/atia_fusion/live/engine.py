"""The lookouts in a worker thread, and hindsight in a process: early labels never wait for final ones."""

import math
import time
import traceback
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from queue import SimpleQueue
from threading import Event, Thread

from atia_core.detectors.loading import import_ahead
from atia_core.errors import InputError
from atia_core.health import Setbacks
from atia_core.records import Range, RunNotice, RunState
from atia_fusion.calibration.watch import as_problems
from atia_fusion.early import EarlyLabeler
from atia_fusion.hindsight import Hindsight
from atia_fusion.live.background import Background, Beliefs, Flush, Moved, Reply, See
from atia_fusion.live.changeover import Changeover
from atia_fusion.live.channel import Channel
from atia_fusion.live.discretion import Discretion
from atia_fusion.live.outlet import Courier, EarlyFrame, Outlet
from atia_fusion.live.setup import LiveSetup
from atia_fusion.live.shots import Inbox, Shot
from atia_fusion.lookout import LONGEST_PAUSE_S, Glimpse, Lookouts
from atia_fusion.proposers.base import Proposer

IDLE_S = 0.1
STANDING_S = 10.0  # A shorter stop is part of a drive.
STAND_ASIDE_S = 0.008
MOST_RANGES = 100_000  # That wait while a model loads.
MOST_BACKLOG = 1500  # Requests: some 25 s of one fast camera.
# For each frame that comes in, so many previewed frames are tracked, and so many final ones leave.
CATCH_UP = 3
SPACING_S = 0.005  # Between the frames of a flush. A faster burst would overrun the subscribers' queues.
BEHIND = "hindsight cannot keep up; lengthen `lag`, or lower the frame rate"


class LiveEngine:
    """Its public methods are for one other thread. The outlet is called from the worker."""

    def __init__(self, setup: LiveSetup, outlet: Outlet, log_fault: Callable[[str], object]) -> None:
        self._setup, self._outlet, self._log_fault = setup, outlet, log_fault
        settings = setup.settings
        self._lookouts = Lookouts(settings.fusion, self._make_proposer, setup.registry, setup.pseudonyms)
        self.channels = {
            name: Channel(name, EarlyLabeler(self._lookouts.vocabulary)) for name in setup.cameras
        }
        self.discretion = Discretion(setup.watch, self._lookouts.carrier)
        self.radios_sound = True
        """False while their clock or their unit seems wrong, so that no mask can be trusted."""
        self.changeover = Changeover(setup, self.channels)
        self.left_out = Setbacks()
        """Ranges that never reached the engine."""
        self.ready = Event()
        self.unusable: str | None = None
        """The proposers that are known to be needed are made first. This says why one could not be."""
        self.devices: set[str] = set()
        """Where the models run."""
        self.moved_anchors: list[str] = []
        self._inbox = Inbox(
            settings.live.max_delay_s, {name: it.skipped for name, it in self.channels.items()}
        )
        self._ranges: deque[Range] = deque(maxlen=MOST_RANGES)
        self._courier = Courier(self.channels, settings.fusion.lag, outlet, self.discretion.lets_go)
        self._background = self._start_background()
        self._orders: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._answered = Event()
        self._closing = False
        self._last_fault = ""
        self._worker = Thread(target=self._work, name="lookouts", daemon=True)
        self._worker.start()

    def add_shot(self, shot: Shot) -> None:
        """Then stands aside for a moment: two threads that take turns at Python's lock both run slowly."""
        self._answered.clear()
        if self._inbox.put(shot, time.monotonic(), patient=self.changeover.under_way) < STAND_ASIDE_S * 2:
            self._answered.wait(STAND_ASIDE_S)

    def add_range(self, reading: Range) -> None:
        self._ranges.append(reading)

    def finish(self, recordings: Collection[str]) -> None:
        """These have had their last frame. A run that begins in the meantime is left alone."""
        self._orders.put(partial(self._end_runs, RunState.COMPLETE, recordings))

    def close(self) -> None:
        """Returns when every frame that came in has left as a final frame."""
        self.changeover.close()
        if not self.ready.is_set():  # None has, and loading a model may take minutes.
            return
        for run in filter(None, [channel.run for channel in self.channels.values()]):
            self._outlet.notice(run._replace(state=RunState.FLUSHING))
        self._orders.put(self._close)
        self._worker.join()

    @property
    def undeclared(self) -> list[str]:
        return list(self._lookouts.undeclared)

    @property
    def moving(self) -> bool:
        """Whether any camera whose frames still come has moved lately."""
        return any(
            lookout.standing_s < STANDING_S and self.channels[camera].unflushed_since_s < math.inf
            for camera, lookout in list(self._lookouts.by_camera.items())
        )

    def problems(self) -> Counter[str]:
        """With ranges and boxes, which the cameras share."""
        left_out = self.left_out.counts("ranges left out")
        return self._lookouts.problems + left_out + as_problems(self.moved_anchors)

    def _work(self) -> None:
        if self._setup.settings.expect_models:
            import_ahead()
        if promoted := self._setup.promoted:  # If it cannot be loaded, the configured proposer runs.
            self._setup.promoted = None
            self.changeover.request(promoted).result()
        for name, topics in self._setup.cameras.items():
            if topics.fixed is not None or self._setup.settings.fusion.model or self._setup.promoted:
                self.channels[name].fixed = bool(topics.fixed)
                with self._surviving(self.channels[name]):
                    self._make_proposer(name)
                self.unusable = self.unusable or self.channels[name].skipped.latest(math.inf)
        self.ready.set()
        while not self._closing or self._background.alive or self._courier:
            shot = self._inbox.take(IDLE_S)
            if shot and not self._closing:
                with self._surviving(self.channels[shot.camera]):
                    self._look(self.channels[shot.camera], shot)
            with self._surviving(*self.channels.values()):
                self._keep_house(idle=not shot)

    def _look(self, channel: Channel, shot: Shot) -> None:
        started_s = time.monotonic()
        if not channel.run or channel.run.recording != shot.recording:
            self._end_run(channel, RunState.COMPLETE)
            channel.fixed = shot.fixed
            channel.run = self._setup.new_run(shot.recording, shot.camera, fixed=shot.fixed)
            self._outlet.notice(channel.run)
        channel.unflushed_since_s = shot.arrival.steady_s
        if (
            lookout := self._lookouts.by_camera.get(shot.camera)
        ) and channel.promoted != self._setup.promoted:
            lookout.hand_over(self._make_proposer(shot.camera))
        frame = shot.decode(self._setup.settings.recording)
        channel.size = frame.lens.width, frame.lens.height
        self._pass_on(channel, self._lookouts.see(frame, CATCH_UP), shot)
        learning = self._lookouts.by_camera[shot.camera].behind
        channel.activity = "learning the background" if learning else None
        self._inbox.took(time.monotonic() - started_s)

    def _pass_on(self, channel: Channel, glimpses: Iterable[Glimpse], latest: Shot | None = None) -> None:
        for glimpse in glimpses:
            channel.tracked += 1
            self.discretion.see(glimpse.frame)
            believe = self._outlet.wants_early(channel.camera)
            if latest and glimpse.frame.arrival is latest.arrival:
                if believe:
                    labels = self.discretion.labels(channel.early.label(glimpse))
                    self._outlet.early(EarlyFrame(glimpse.frame, labels))
                channel.count(latest.arrival.steady_s)
                self._answered.set()
            self._pass_on_ranges()
            self._send(channel, glimpse, believe)

    def _send(self, channel: Channel, glimpse: Glimpse, believe: bool) -> None:
        # After an overload there is a long rest, since every gap costs the tracks their history.
        if self._background.backlog > MOST_BACKLOG / (10 if channel.broken else 1):
            channel.unfinished.note(BEHIND)
            channel.broken = True
            return
        wanted = self._outlet.wants_final(channel.camera)
        frame = glimpse.frame.compressed() if wanted else replace(glimpse.frame, picture=None)
        follows, channel.broken = glimpse.follows and not channel.broken, False
        glimpse = replace(
            glimpse, frame=frame, follows=follows, wanted=wanted, radios_sound=self.radios_sound
        )
        self._background.send(See(glimpse, believe))

    def _pass_on_ranges(self) -> None:
        readings = [self._ranges.popleft() for _ in range(len(self._ranges))]
        if heard := list(filter(None, map(self._lookouts.hear, readings))):
            self._background.send(heard)
            self._outlet.heard(self.discretion.ranges(it.reading for it in heard))

    def _keep_house(self, *, idle: bool) -> None:
        if not self._background.alive and not self._closing:
            self._log_fault("The hindsight process has died, with the frames that it held. Starting another.")
            self._background.close()
            self._background, self.moved_anchors = self._start_background(), []
        if self.discretion.watch.changed():
            self._background.send(self.discretion.policy)
        self._lookouts.may_spare = (
            bool(self._setup.settings.fusion.key_frames) and not self.discretion.policy.hides
        )
        if idle:
            self._pass_on_ranges()
        for channel in self.channels.values():
            if time.monotonic() - channel.unflushed_since_s > LONGEST_PAUSE_S and not self._inbox:
                self._flush(channel)
        while not self._orders.empty() and not self._inbox:
            self._orders.get()()
        for _ in range(CATCH_UP):
            if not self._courier.deliver() or self._inbox:
                break
        while idle and not self._inbox and self._courier.deliver():
            time.sleep(SPACING_S)

    def _flush(self, channel: Channel, ending: RunNotice | None = None) -> None:
        channel.unflushed_since_s, channel.activity = math.inf, None
        if lookout := self._lookouts.by_camera.get(channel.camera):
            with self._surviving(channel):
                self._pass_on(channel, lookout.catch_up())
        self._pass_on_ranges()
        self._background.send(Flush(channel.camera, ending))

    def _end_run(self, channel: Channel, state: RunState) -> None:
        run, channel.run = channel.run, None
        if run:
            problems = self.problems() + channel.problems()
            self._outlet.notice(run._replace(state=RunState.FLUSHING))
            self._flush(channel, run._replace(state=state, problems=problems - channel.problems_before))
            channel.problems_before = problems

    def _end_runs(self, state: RunState, recordings: Collection[str] | None = None) -> None:
        for channel in self.channels.values():
            if channel.run and (recordings is None or channel.run.recording in recordings):
                self._end_run(channel, state)
        self._courier.hurry()

    def _close(self) -> None:
        self._closing = True
        try:
            self._end_runs(RunState.INTERRUPTED if self._setup.settings.bag else RunState.COMPLETE)
        finally:
            self._background.close()

    def _start_background(self) -> Background:
        return Background(partial(Hindsight, self._setup.brief(self._courier.last_track)), self._receive)

    def _receive(self, reply: Reply) -> None:
        if isinstance(reply, Beliefs):
            self.channels[reply.camera].early.beliefs = reply.by_track
        elif isinstance(reply, Moved):
            self.moved_anchors = reply.anchors
        else:
            self._courier.accept(reply)

    def _make_proposer(self, camera: str) -> Proposer:
        channel = self.channels[camera]
        channel.activity = "loading the detector"
        channel.promoted = self._setup.promoted
        proposer = self._setup.make_proposer(camera, channel.promoted, fixed=channel.fixed)
        channel.activity = None
        self.devices = self.devices | ({proposer.device} if proposer.device else set())
        return proposer

    @contextmanager
    def _surviving(self, *channels: Channel) -> Iterator[None]:
        """No frame, however bad, may end the worker."""
        try:
            yield
            return
        except InputError as error:
            cause = str(error)
        except Exception as error:
            cause = f"of a fault in Atia or in the detector; {error!r}"
            if cause != self._last_fault:
                self._log_fault(traceback.format_exc())
            self._last_fault = cause
        for channel in channels:
            channel.skipped.note(cause)
            channel.activity = None
