"""The subcommands of `fedvol`, one a module. `fedvol.cli.COMMANDS` lists them.

A command reads its options, calls `fedvol.api` and prints. It holds no rule of its own.
"""
