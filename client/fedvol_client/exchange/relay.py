"""Deliver the newest message in a carried folder, and write the coordinator's reply beside it."""

import math
import time
from pathlib import Path

from fedvol_client.exchange import folder as files
from fedvol_client.session.user import User
from fedvol_client.transport.calls import Calls, Link
from fedvol_client.transport.interface import SHORT_PATIENCE
from fedvol_client.transport.polling import SHORTEST_PAUSE, standings
from fedvol_core.errors import InputError, ProtocolError, listed
from fedvol_core.notes import Note
from fedvol_core.protocol import wire
from fedvol_core.protocol.endpoint import PROTOCOL, Endpoint
from fedvol_core.protocol.keys import digest
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_io.files import write_file
from fedvol_protos import provider_pb2 as pb
from fedvol_protos.exchange_pb2 import Parcel, Reply

# Any one provider can answer some rounds for all. If one with a network does, that saves a trip.
GRACE_SECONDS = 15.0
MOST_BRIEFINGS = 5  # each is outdated only if the study changes while its documents are fetched


class Relay:
    """One trip of one folder. Running it again does no harm."""

    def __init__(self, folder: Path, user: User) -> None:
        self._folder, self._user = folder, user
        self._parcel = _newest(folder)
        self.endpoint = Endpoint(
            self._parcel.address, self._parcel.authority, self._parcel.check_host
        )

    def run(self, link: Link, wait: bool = True) -> Path | None:
        """The reply's file. None if no reply is due, or without `wait` if none is ready."""
        parcel = self._parcel
        self._calls = Calls(link, parcel.carrying_ticket, self._on_retry)
        refusal = self._deliver(wait)
        if not parcel.challenge:
            self._user.tell("There is nothing to carry back.")
            return None
        path = self._write_reply(wait)
        if refusal:
            raise Refusal(
                refusal.code,
                f"The coordinator refused {files.message_name(parcel)}: {refusal} Carry the folder "
                "back, and run `fedvol join` there. If this happens again, tell the operator.",
            )
        if path:
            self._user.tell(
                f"Wrote {path.name} in {self._folder}. Carry the folder back, and run `fedvol "
                "join` there again."
            )
        else:
            self._user.tell("There is no reply yet. Run this again later.")
        return path

    def _on_retry(self, fault: str) -> None:
        self._user.status(Note("retrying", {"fault": fault}))

    def _deliver(self, wait: bool) -> Refusal | None:
        """Returns the refusal of a document that the study still waits for."""
        parcel, calls = self._parcel, self._calls
        name = files.message_name(parcel)
        if parcel.kind == "enrolment":
            self._enrol(parcel)
        elif parcel.kind == "leave":
            calls.call("Leave", pb.LeaveRequest(), pb.LeaveResponse, parcel.request_ticket)
        elif parcel.kind == "decline":
            if not parcel.challenge or self._poll(0).step != pb.STEP_STOP:
                calls.decline(wire.parse(pb.DeclineRequest, parcel.body), parcel.request_ticket)
        elif not self._is_due():
            self._user.tell(f"The coordinator has {name} already, or no longer needs it.")
            return None
        else:
            calls.patience = math.inf if wait else SHORT_PATIENCE
            try:
                calls.submit(parcel.upload, parcel.epoch, parcel.body, self._on_progress)
            except Refusal as refusal:
                return refusal if self._is_due() else None
        self._user.tell(f"Delivered {name} to {parcel.address}.")
        return None

    def _on_progress(self, part: float) -> None:
        self._user.status(Note("sending", {"kind": self._parcel.kind, "done": part}))

    def _enrol(self, parcel: Parcel) -> None:
        request = wire.parse(pb.EnrolRequest, parcel.body)
        try:
            self._calls.call("Enrol", request, pb.EnrolResponse, parcel.request_ticket)
        except Refusal as refusal:
            if refusal.code is not Code.ALREADY_EXISTS:
                raise
            raise Refusal(
                refusal.code,
                f"{refusal} Run `fedvol join` with the data as it first was, or ask the operator "
                "for a new invitation.",
            ) from None

    def _is_due(self) -> bool:
        standing = self._poll(0)
        return (standing.step, standing.epoch) == (self._parcel.step, self._parcel.epoch)

    def _poll(self, hold: int) -> pb.PollResponse:
        try:
            return self._calls.poll(hold)
        except Refusal as refusal:
            # A coordinator that was restored from a backup may have forgotten the enrolment.
            kept = [p for p in files.messages_in(self._folder) if p.stem.endswith("-enrolment")]
            if refusal.code is not Code.UNAUTHENTICATED or not kept:
                raise
        self._enrol(files.read_packed(kept[0], Parcel))
        return self._calls.poll(0)

    def _write_reply(self, wait: bool) -> Path | None:
        self._calls.patience = math.inf if wait else SHORT_PATIENCE
        grace = GRACE_SECONDS if wait else 0.0
        for _ in range(MOST_BRIEFINGS):
            if not self._await_step(wait):
                return None
            request = pb.GetBriefingRequest(challenge=self._parcel.challenge)
            try:
                signed = self._calls.call("GetBriefing", request, pb.GetBriefingResponse).briefing
                briefing = wire.parse(pb.Briefing, signed.payload)
                if briefing.one_answers_for_all and grace:
                    self._await_another(briefing.standing, grace)
                    grace = 0.0
                    continue
                epoch = briefing.standing.epoch
                documents = [self._calls.fetch(one.download, epoch) for one in briefing.documents]
            except Refusal as refusal:
                if refusal.code in (Code.ABORTED, Code.FAILED_PRECONDITION, Code.UNAUTHENTICATED):
                    continue
                raise
            as_listed = [*map(digest, documents)] == [one.digest for one in briefing.documents]
            if as_listed and briefing.standing.step != pb.STEP_WAIT:
                path = self._folder / files.reply_name(self._parcel)
                reply = Reply(briefing=signed, documents=documents, protocol=PROTOCOL)
                write_file(path, files.packed(reply))
                return path
        raise ProtocolError("The study keeps changing. Run this again: nothing is lost.")

    def _await_step(self, wait: bool) -> bool:
        for standing in standings(self._poll):
            if standing.step != pb.STEP_WAIT:
                return True
            awaited = listed(standing.waiting_for) if standing.waiting_for else "the next step"
            self._user.status(Note("relay-waiting", {"awaited": awaited}))
            if not wait:
                break
        return False

    def _await_another(self, standing: pb.PollResponse, seconds: float) -> None:
        self._user.status(Note("relay-waiting", {"awaited": "the next step"}))
        end = time.monotonic() + seconds
        while time.monotonic() < end and self._poll(0).step == standing.step:
            time.sleep(SHORTEST_PAUSE)


def _newest(folder: Path) -> Parcel:
    """The message to deliver, once the folder is known to be one provider's in one study."""
    paths = [*files.messages_in(folder)] if folder.is_dir() else []
    if not paths:
        raise InputError(
            f"There is no .message file in {folder}. Give the folder that `fedvol join --exchange` "
            "wrote."
        )
    newest = files.read_packed(paths[0], Parcel)
    if newest.protocol > PROTOCOL:
        raise InputError(f"{paths[0]} is from a newer fedvol. Upgrade fedvol on this machine.")
    if newest.protocol < PROTOCOL:
        raise InputError(
            f"{paths[0]} is from an older fedvol. Upgrade fedvol on the machine that wrote it, run "
            "the same command there, and carry the folder out again. Nothing was sent."
        )
    if files.message_name(newest) != paths[0].name:
        raise InputError(f"{paths[0]} has been renamed. Copy the folder again, with its names.")
    files.refuse_others(folder, newest.study_id, newest.provider)
    # A twin is written with its message, so one without it shows a copy that stopped halfway.
    for twin in folder.glob("[0-9][0-9]*-*.txt"):
        number = twin.name.partition("-")[0]
        if number.isdecimal() and int(number) > newest.number:
            raise InputError(
                f"{twin} has come without its .message file. Copy the folder again. Nothing was "
                "sent."
            )
    return newest
