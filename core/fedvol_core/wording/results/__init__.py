"""The sentences of a result's warnings and flags.

Hospitals and managers read them as they stand, so they name no option, command or key of the terms.
docs/reference/codes.md says which key to change.
"""
