"""The person's side of `fedvol join`: consent, and the review of each message."""

import shutil

from fedvol.analysis.preflight import strays
from fedvol.render.disclosure.consent import consent_text
from fedvol.render.terminal import TerminalUser
from fedvol_client.loaded import Loaded
from fedvol_client.modes import wing_of
from fedvol_client.readable import describe
from fedvol_client.session.invitation import Invitation
from fedvol_client.session.outbox import Declined
from fedvol_client.session.state import State
from fedvol_core.errors import InputError, printable
from fedvol_core.wording import words

REVIEW = "review.txt"


class Joiner(TerminalUser):
    def __init__(
        self,
        invitation: Invitation,
        state: State,
        yes: bool,
        review: bool,
        has_provider_key: bool,
        accepted_min_group: int | None,
    ) -> None:
        super().__init__(yes)
        self.consents_by = "--yes" if yes else "prompt"
        self._invitation, self._state, self._review = invitation, state, review
        self._has_provider_key, self._accepted_min_group = has_provider_key, accepted_min_group

    def consent(self, loaded: Loaded) -> None:
        """Return if the client may go on to speak to the coordinator."""
        invitation, table = self._invitation, loaded.table
        enrolled, wing = self._state.is_enrolled, wing_of(invitation.terms)
        if not enrolled:
            try:
                wing.check_terms(invitation.terms, self._accepted_min_group)
                wing.check_table(table, invitation.provider)
            except Declined as declined:
                if self._yes:
                    return  # the client will decline, and say why at both ends
                raise InputError(f"{declined} Nothing was sent.") from None
            width = min(100, shutil.get_terminal_size().columns)
            self.tell(consent_text(invitation, self._has_provider_key, width))
            for note in loaded.report.routine:
                self.tell(note)
        self.tell(f"Your table: {loaded.sentence()}")
        if not enrolled:
            for assumption in loaded.report.assumptions:
                self.tell(f"Assumed: {assumption}", "bold yellow")
            for warning in [*strays(table), *wing.advice(table)]:
                self.tell(f"Warning: {warning}", "yellow")
            if clipped := loaded.heavy_clipping():
                for heavy in clipped:
                    self.tell(f"Warning: {words(heavy)}", "bold yellow")
                self.confirm("Go on with so many values clipped?")
            self.confirm("Join on these terms?")

    def review(self, kind: str, message: bytes) -> None:
        if not self._review:
            return
        terms, path = self._invitation.terms, self._state.folder / REVIEW
        whole = "".join(f"{printable(line)}\n" for line in describe(kind, message, terms, None))
        self._state.write(REVIEW, whole.encode())
        self.tell(f"\nAbout to send: {kind}, {len(message):,} bytes (in full: {path})")
        for line in describe(kind, message, terms, 5):
            self.tell(f"    {printable(line)}")
        try:
            self.ask("Send it?")
        finally:
            path.unlink(missing_ok=True)
