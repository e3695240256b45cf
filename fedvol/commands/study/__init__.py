import click

from fedvol.commands._group import LazyGroup

COMMANDS = {
    "A study, step by step": {
        "init": ("study.init:init", "Write commented terms from a sample or a data dictionary."),
        "create": (
            "study.manage:create",
            "Start a study, and write an invitation for each provider.",
        ),
        "status": ("study.watch:status", "Show who is at which round."),
        "result": ("study.result:result", "Print a finished study's result."),
        "publish": (
            "study.manage:publish",
            "Let the providers fetch a result that is under review.",
        ),
    },
    "When something is wrong": {
        "invite": ("study.manage:invite", "Replace a provider's invitation."),
        "remove": ("study.manage:remove", "Go on without a provider, and erase its submissions."),
        "retry": ("study.manage:retry", "Take up a study that failed with its submissions kept."),
        "cancel": ("study.manage:cancel", "End a study with no result, and erase its submissions."),
    },
    "Housekeeping": {
        "list": ("study.watch:list_studies", "List the studies."),
        "terms": ("study.watch:terms", "Print a study's terms, from which a new study can start."),
        "delete": ("study.manage:delete", "Erase a study that has ended, result included."),
        "credential": (
            "study.manage:credential",
            "Write a file for managing studies from another machine.",
        ),
    },
}


@click.group("study", cls=LazyGroup, headings=COMMANDS)
def command() -> None:
    """Create and manage the studies of a running coordinator."""
