import click

from fedvol.commands._group import LazyGroup

COMMANDS = {
    "cancel": ("study.manage:cancel", "End a study with no result, and erase its submissions."),
    "create": ("study.manage:create", "Start a study, and write an invitation for each provider."),
    "credential": (
        "study.manage:credential",
        "Write a file for managing studies from another machine.",
    ),
    "delete": ("study.manage:delete", "Erase a study that has ended, result included."),
    "init": ("study.init:init", "Write commented terms from a sample or a data dictionary."),
    "invite": ("study.manage:invite", "Replace a provider's invitation."),
    "list": ("study.watch:list_studies", "List the studies."),
    "publish": ("study.manage:publish", "Let the providers fetch a result that is under review."),
    "remove": ("study.manage:remove", "Go on without a provider, and erase its submissions."),
    "result": ("study.result:result", "Print a finished study's result."),
    "retry": ("study.manage:retry", "Take up a study that failed with its submissions kept."),
    "status": ("study.watch:status", "Show who is at which round."),
    "terms": ("study.watch:terms", "Print a study's terms, from which a new study can start."),
}


@click.group("study", cls=LazyGroup, table=COMMANDS)
def command() -> None:
    """Create and manage the studies of a running coordinator."""
