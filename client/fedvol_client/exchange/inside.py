"""The transport of a provider with no network: it writes messages to a folder, and reads replies.

The state folder keeps the enrolment and the newest message, so the carried folder may be emptied,
or replaced by an older copy, at any time. Whoever carries it is not trusted: it gets tickets in
place of secrets, and a reply counts only with the coordinator's signature.
"""

import io
from collections.abc import Callable, Iterator
from pathlib import Path

from fedvol_client.exchange import folder as files
from fedvol_client.readable import describe
from fedvol_client.session.invitation import Invitation
from fedvol_client.session.state import State
from fedvol_client.session.user import User
from fedvol_core.errors import InputError, ProtocolError, printable
from fedvol_core.modes import mode_of
from fedvol_core.protocol import wire
from fedvol_core.protocol.endpoint import PROTOCOL
from fedvol_core.protocol.keys import digest, framed
from fedvol_core.protocol.tickets import CARRYING, Issuer, scope_of
from fedvol_io.files import write_file
from fedvol_protos import provider_pb2 as pb
from fedvol_protos.documents_pb2 import Signed
from fedvol_protos.exchange_pb2 import Parcel, Reply

_NEWEST, _ENROLMENT = "exchange-newest.bin", "exchange-enrolment.bin"  # in the state folder


class AwaitingReply(Exception):
    """A message is in the folder, and nothing more can be done until its reply is carried in."""


class Exchange:
    """A Transport. A call that needs the coordinator's word raises AwaitingReply."""

    is_connected = False

    def __init__(self, folder: Path, invitation: Invitation, state: State, user: User) -> None:
        self.credential = ""
        self.patience = 0.0
        self.on_retry: Callable[[str], None] = lambda fault: None
        self._folder, self._invitation, self._state, self._user = folder, invitation, state, user
        self._reply: tuple[pb.Briefing, Reply] | None = None
        if folder.is_dir():
            files.refuse_others(folder, invitation.study_id, invitation.provider)
        elif folder.exists():
            raise InputError(f"{folder} is not a folder. Give --exchange a folder.")

    def enrol(self, token: str, enrolment: bytes) -> None:
        request = pb.EnrolRequest(
            enrolment=Signed.FromString(enrolment),
            credential_digest=digest(self.credential.encode()),
        )
        parcel = Parcel(
            kind="enrolment",
            body=request.SerializeToString(),
            request_ticket=self._issuer(enrolled=False).ticket(scope_of(request)),
        )
        if _same_request(self._kept(_NEWEST), parcel):
            self._await_reply()  # the coordinator briefs only those who have enrolled
            return
        self._send(parcel, challenge=None)
        raise AwaitingReply

    def poll(self, wait_seconds: int) -> pb.PollResponse:
        standing = self._await_reply()[0].standing
        if standing.step == pb.STEP_WAIT:  # a relay writes no such reply
            raise InputError("The reply holds no next step. Run `fedvol relay` again.")
        if standing.step == pb.STEP_STOP:
            since = "That was so when the reply was written: `fedvol relay` brings a newer one."
            return pb.PollResponse(step=pb.STEP_STOP, reason=f"{standing.reason} {since}")
        return standing

    def submit(
        self, upload: pb.Upload, epoch: int, data: bytes, on_progress: Callable[[float], None]
    ) -> None:
        round = mode_of(self._invitation.terms).round_taking(upload)
        assert round and round.sends
        kind = round.sends.kind
        self._send(Parcel(kind=kind, body=data, upload=upload, step=round.step, epoch=epoch), None)
        raise AwaitingReply

    def fetch(self, kind: pb.Download, epoch: int) -> bytes:
        briefing, reply = self._await_reply()
        for listed, document in zip(briefing.documents, reply.documents, strict=True):
            if listed.download == kind:
                return document
        raise ProtocolError("The coordinator's reply lacks a document that this round needs.")

    def decline(self, request: pb.DeclineRequest, token: str | None) -> None:
        parcel = Parcel(
            kind="decline",
            body=request.SerializeToString(),
            request_ticket=self._issuer(enrolled=token is None).ticket(scope_of(request)),
        )
        newest = self._kept(_NEWEST)
        if newest and _same_request(newest, parcel):
            self._offer(newest)
        else:
            # The last reply stays good, so that a fault mended here costs no trip.
            self._send(parcel, newest.challenge if newest and token is None else b"")

    def leave(self) -> None:
        ticket = self._issuer(enrolled=True).ticket(scope_of(pb.LeaveRequest()))
        self._send(Parcel(kind="leave", request_ticket=ticket), challenge=b"")

    def _issuer(self, enrolled: bool) -> Issuer:
        invitation = self._invitation
        return Issuer(
            invitation.study_id,
            invitation.terms.providers.index(invitation.provider),
            digest(invitation.token.encode()),
            digest(self.credential.encode()) if enrolled else b"",
        )

    def _kept(self, name: str) -> Parcel | None:
        if not self._state.has(name):
            return None
        try:
            return files.read_packed(self._state.folder / name, Parcel)
        except files.DamagedFile:
            raise self._state.damaged(name) from None

    def _send(self, parcel: Parcel, challenge: bytes | None) -> None:
        """Number a new message, keep it, and put it in the folder. None sets a new challenge."""
        invitation, endpoint = self._invitation, self._invitation.coordinator
        self._folder.mkdir(parents=True, exist_ok=True)
        newest = self._kept(_NEWEST) or Parcel()
        parcel.number = 1 + max([newest.number, *files.messages_in(self._folder).values()])
        parcel.study_id, parcel.study_name = invitation.study_id, invitation.terms.name
        parcel.provider, parcel.address = invitation.provider, endpoint.address
        parcel.authority, parcel.check_host = endpoint.authority, endpoint.check_host
        parcel.carrying_ticket = self._issuer(enrolled=True).ticket(CARRYING)
        if challenge is None:
            # Not random, so that whoever checks outputs need not ask what it might hide.
            parts = parcel.carrying_ticket.encode(), str(parcel.number).encode()
            challenge = digest(framed("challenge", *parts))
        parcel.challenge = challenge
        for name in [_ENROLMENT, _NEWEST] if parcel.kind == "enrolment" else [_NEWEST]:
            self._state.write(name, files.packed(parcel))
        self._reply = None
        self._offer(parcel)

    def _offer(self, parcel: Parcel) -> None:
        self._put_in_folder(parcel)
        back = f" Then carry {files.reply_name(parcel)} back, and run `fedvol join` again."
        self._user.tell(
            f"{files.message_name(parcel)} is ready in {self._folder}, and "
            f"{files.twin_name(parcel)} spells it out. Carry the folder to a machine with a "
            f"network, and run `fedvol relay` on it.{back if parcel.challenge else ''}"
        )

    def _put_in_folder(self, parcel: Parcel) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        # A coordinator that was restored from a backup may need the enrolment again.
        enrolment = self._kept(_ENROLMENT) if parcel.kind != "enrolment" else None
        for one in filter(None, [enrolment, parcel]):
            one.protocol = PROTOCOL  # also of one that was kept before an upgrade
            twin = io.BytesIO()  # it has a line for each cell
            twin.writelines(f"{printable(line)}\n".encode() for line in self._twin(one))
            wanted = {
                files.twin_name(one): twin.getvalue(),
                files.message_name(one): files.packed(one),
            }
            for name, data in wanted.items():
                path = self._folder / name
                if not (path.exists() and path.read_bytes() == data):
                    write_file(path, data, durable=False)  # the state folder has the lasting copy

    def _twin(self, parcel: Parcel) -> Iterator[str]:
        """Everything in a message's file, for a person to read."""
        yield f"This is {files.message_name(parcel)}, spelled out."
        yield f"That file's SHA-256 digest: {digest(files.packed(parcel)).hex()}"
        yield ""
        yield "For the relay. This tells nothing of the table beyond what follows it:"
        for field, value in parcel.ListFields():
            if field.name != "body":
                yield f"  {field.name}: {value.hex() if isinstance(value, bytes) else value}"
        body = parcel.body
        if parcel.kind == "enrolment":
            request = pb.EnrolRequest.FromString(body)
            yield f"  credential_digest: {request.credential_digest.hex()}"
            body = request.enrolment.SerializeToString()
        yield ""
        yield f"For the coordinator ({len(body):,} bytes, with any signatures and digests):"
        yield from describe(parcel.kind, body, self._invitation.terms, None)

    def _await_reply(self) -> tuple[pb.Briefing, Reply]:
        """The reply to the newest message, or AwaitingReply."""
        if self._reply:
            return self._reply
        newest = self._kept(_NEWEST)
        if newest and newest.kind == "leave":
            self._offer(newest)
            raise InputError("This provider has left the study.")
        if not (newest and newest.challenge):
            # It enrolled over the network, and goes on by files: ask for news alone.
            self._send(Parcel(kind="poll"), challenge=None)
            raise AwaitingReply
        try:
            self._reply = self._reply_to(newest)
        except InputError:
            self._put_in_folder(newest)  # so that a relay can fetch the reply again
            raise
        if self._reply is None:
            self._offer(newest)
            raise AwaitingReply
        if newest.upload and _was_accepted(newest, *self._reply):
            self._state.log_delivery(newest.body)
        return self._reply

    def _reply_to(self, parcel: Parcel) -> tuple[pb.Briefing, Reply] | None:
        found = files.replies_in(self._folder) if self._folder.exists() else {}
        for path, number in found.items():
            try:
                briefing, reply = self._checked(path)
            except InputError:
                if number >= parcel.number:
                    raise
                continue  # an earlier reply, which is not needed
            if briefing.challenge == parcel.challenge:
                _check_protocol(path, reply, briefing.standing)
                return briefing, reply
        if found:
            self._user.tell(
                f"The newest reply in the folder, {next(iter(found)).name}, is not the one to "
                f"{files.message_name(parcel)}."
            )
        return None

    def _checked(self, path: Path) -> tuple[pb.Briefing, Reply]:
        invitation, reply = self._invitation, files.read_packed(path, Reply)
        way_out = "Take it out of the folder, and carry in the reply that `fedvol relay` wrote."
        try:
            briefing = wire.verified(pb.Briefing, reply.briefing, invitation.coordinator_key)
        except ProtocolError:
            raise InputError(
                f"{path} is not signed by this study's coordinator: it is from another study, or "
                f"was altered. {way_out}"
            ) from None
        if (briefing.study_id, briefing.provider) != (invitation.study_id, invitation.provider):
            raise InputError(f"{path} is for another study or another provider. {way_out}")
        if [one.digest for one in briefing.documents] != [*map(digest, reply.documents)]:
            raise InputError(f"{path} holds documents that the coordinator did not sign. {way_out}")
        return briefing, reply


def _check_protocol(path: Path, reply: Reply, standing: pb.PollResponse) -> None:
    if reply.protocol > PROTOCOL:
        raise InputError(f"{path} is from a newer fedvol. Upgrade fedvol on this machine.")
    # An earlier study's end can still be read, since it asks for nothing more.
    if reply.protocol < PROTOCOL and standing.step not in (pb.STEP_FETCH_RESULT, pb.STEP_STOP):
        raise InputError(
            f"{path} is from an older fedvol. Have the operator upgrade the coordinator, upgrade "
            "the machine that runs `fedvol relay`, and carry the folder there again."
        )


def _was_accepted(parcel: Parcel, briefing: pb.Briefing, reply: Reply) -> bool:
    """A relay also brings a reply to a message that it skipped, or that was refused."""
    if parcel.upload == pb.UPLOAD_KEY:  # of which the coordinator keeps only the envelopes
        return any(document and document in parcel.body for document in reply.documents)
    return digest(parcel.body) in briefing.accepted


def _same_request(kept: Parcel | None, parcel: Parcel) -> bool:
    return kept is not None and kept.request_ticket == parcel.request_ticket
