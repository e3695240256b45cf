"""Ways to make a wrong message from a right one."""

from fedvol_core.protocol import wire

NAN, INF = float("nan"), float("inf")
_UNKNOWN_FIELD = b"\xfa\x07\x80\x40" + bytes(8192)


def changed(message, **fields):
    copy = type(message).FromString(message.SerializeToString())
    for name, value in fields.items():
        copy.ClearField(name)
        copy.MergeFrom(type(message)(**{name: value}))
    return copy


def padded(message):
    return type(message).FromString(message.SerializeToString() + _UNKNOWN_FIELD)


def signer(study, name="a"):
    return lambda message: wire.signed(message, bytes.fromhex(study.state(name).record.signing_key))
