from fedvol_protos import documents_pb2 as _documents_pb2
from fedvol_protos import provider_pb2 as _provider_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Parcel(_message.Message):
    __slots__ = ("number", "kind", "study_id", "study_name", "provider", "address", "authority", "check_host", "carrying_ticket", "request_ticket", "body", "upload", "step", "epoch", "challenge", "protocol")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    STUDY_ID_FIELD_NUMBER: _ClassVar[int]
    STUDY_NAME_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    AUTHORITY_FIELD_NUMBER: _ClassVar[int]
    CHECK_HOST_FIELD_NUMBER: _ClassVar[int]
    CARRYING_TICKET_FIELD_NUMBER: _ClassVar[int]
    REQUEST_TICKET_FIELD_NUMBER: _ClassVar[int]
    BODY_FIELD_NUMBER: _ClassVar[int]
    UPLOAD_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    CHALLENGE_FIELD_NUMBER: _ClassVar[int]
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    number: int
    kind: str
    study_id: str
    study_name: str
    provider: str
    address: str
    authority: str
    check_host: bool
    carrying_ticket: str
    request_ticket: str
    body: bytes
    upload: _provider_pb2.Upload
    step: _provider_pb2.Step
    epoch: int
    challenge: bytes
    protocol: int
    def __init__(self, number: _Optional[int] = ..., kind: _Optional[str] = ..., study_id: _Optional[str] = ..., study_name: _Optional[str] = ..., provider: _Optional[str] = ..., address: _Optional[str] = ..., authority: _Optional[str] = ..., check_host: _Optional[bool] = ..., carrying_ticket: _Optional[str] = ..., request_ticket: _Optional[str] = ..., body: _Optional[bytes] = ..., upload: _Optional[_Union[_provider_pb2.Upload, str]] = ..., step: _Optional[_Union[_provider_pb2.Step, str]] = ..., epoch: _Optional[int] = ..., challenge: _Optional[bytes] = ..., protocol: _Optional[int] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ("briefing", "documents", "protocol")
    BRIEFING_FIELD_NUMBER: _ClassVar[int]
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    briefing: _documents_pb2.Signed
    documents: _containers.RepeatedScalarFieldContainer[bytes]
    protocol: int
    def __init__(self, briefing: _Optional[_Union[_documents_pb2.Signed, _Mapping]] = ..., documents: _Optional[_Iterable[bytes]] = ..., protocol: _Optional[int] = ...) -> None: ...
