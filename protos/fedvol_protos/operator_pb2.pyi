from fedvol_protos import documents_pb2 as _documents_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Stage(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STAGE_UNSPECIFIED: _ClassVar[Stage]
    STAGE_INVITED: _ClassVar[Stage]
    STAGE_ENROLLED: _ClassVar[Stage]
    STAGE_SENT_CELLS: _ClassVar[Stage]
    STAGE_SENT_BLOCKS: _ClassVar[Stage]
    STAGE_REMOVED: _ClassVar[Stage]
    STAGE_LEFT: _ClassVar[Stage]
    STAGE_SENT_SHAPE: _ClassVar[Stage]
    STAGE_ANSWERED: _ClassVar[Stage]
STAGE_UNSPECIFIED: Stage
STAGE_INVITED: Stage
STAGE_ENROLLED: Stage
STAGE_SENT_CELLS: Stage
STAGE_SENT_BLOCKS: Stage
STAGE_REMOVED: Stage
STAGE_LEFT: Stage
STAGE_SENT_SHAPE: Stage
STAGE_ANSWERED: Stage

class Invitee(_message.Message):
    __slots__ = ("provider", "token_digest", "expires")
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    TOKEN_DIGEST_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_FIELD_NUMBER: _ClassVar[int]
    provider: str
    token_digest: bytes
    expires: float
    def __init__(self, provider: _Optional[str] = ..., token_digest: _Optional[bytes] = ..., expires: _Optional[float] = ...) -> None: ...

class CreateStudyRequest(_message.Message):
    __slots__ = ("study_id", "terms_json", "invitees")
    STUDY_ID_FIELD_NUMBER: _ClassVar[int]
    TERMS_JSON_FIELD_NUMBER: _ClassVar[int]
    INVITEES_FIELD_NUMBER: _ClassVar[int]
    study_id: str
    terms_json: str
    invitees: _containers.RepeatedCompositeFieldContainer[Invitee]
    def __init__(self, study_id: _Optional[str] = ..., terms_json: _Optional[str] = ..., invitees: _Optional[_Iterable[_Union[Invitee, _Mapping]]] = ...) -> None: ...

class CreateStudyResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ProviderStatus(_message.Message):
    __slots__ = ("name", "stage", "declined", "last_seen", "invitation_expires", "fetched_result", "departure", "departure_reason")
    NAME_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    DECLINED_FIELD_NUMBER: _ClassVar[int]
    LAST_SEEN_FIELD_NUMBER: _ClassVar[int]
    INVITATION_EXPIRES_FIELD_NUMBER: _ClassVar[int]
    FETCHED_RESULT_FIELD_NUMBER: _ClassVar[int]
    DEPARTURE_FIELD_NUMBER: _ClassVar[int]
    DEPARTURE_REASON_FIELD_NUMBER: _ClassVar[int]
    name: str
    stage: Stage
    declined: str
    last_seen: float
    invitation_expires: float
    fetched_result: bool
    departure: str
    departure_reason: str
    def __init__(self, name: _Optional[str] = ..., stage: _Optional[_Union[Stage, str]] = ..., declined: _Optional[str] = ..., last_seen: _Optional[float] = ..., invitation_expires: _Optional[float] = ..., fetched_result: _Optional[bool] = ..., departure: _Optional[str] = ..., departure_reason: _Optional[str] = ...) -> None: ...

class StudyStatus(_message.Message):
    __slots__ = ("name", "study_id", "phase", "blocked", "reason", "progress", "created", "terms_json", "providers", "context", "can_retry", "provider_count", "result_id", "expired_invitations")
    NAME_FIELD_NUMBER: _ClassVar[int]
    STUDY_ID_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    BLOCKED_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    TERMS_JSON_FIELD_NUMBER: _ClassVar[int]
    PROVIDERS_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    CAN_RETRY_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_COUNT_FIELD_NUMBER: _ClassVar[int]
    RESULT_ID_FIELD_NUMBER: _ClassVar[int]
    EXPIRED_INVITATIONS_FIELD_NUMBER: _ClassVar[int]
    name: str
    study_id: str
    phase: _documents_pb2.Phase
    blocked: bool
    reason: str
    progress: float
    created: float
    terms_json: str
    providers: _containers.RepeatedCompositeFieldContainer[ProviderStatus]
    context: bytes
    can_retry: bool
    provider_count: int
    result_id: str
    expired_invitations: int
    def __init__(self, name: _Optional[str] = ..., study_id: _Optional[str] = ..., phase: _Optional[_Union[_documents_pb2.Phase, str]] = ..., blocked: _Optional[bool] = ..., reason: _Optional[str] = ..., progress: _Optional[float] = ..., created: _Optional[float] = ..., terms_json: _Optional[str] = ..., providers: _Optional[_Iterable[_Union[ProviderStatus, _Mapping]]] = ..., context: _Optional[bytes] = ..., can_retry: _Optional[bool] = ..., provider_count: _Optional[int] = ..., result_id: _Optional[str] = ..., expired_invitations: _Optional[int] = ...) -> None: ...

class ListStudiesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListStudiesResponse(_message.Message):
    __slots__ = ("studies",)
    STUDIES_FIELD_NUMBER: _ClassVar[int]
    studies: _containers.RepeatedCompositeFieldContainer[StudyStatus]
    def __init__(self, studies: _Optional[_Iterable[_Union[StudyStatus, _Mapping]]] = ...) -> None: ...

class GetStudyRequest(_message.Message):
    __slots__ = ("name", "wait_seconds")
    NAME_FIELD_NUMBER: _ClassVar[int]
    WAIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    name: str
    wait_seconds: int
    def __init__(self, name: _Optional[str] = ..., wait_seconds: _Optional[int] = ...) -> None: ...

class GetStudyResponse(_message.Message):
    __slots__ = ("study",)
    STUDY_FIELD_NUMBER: _ClassVar[int]
    study: StudyStatus
    def __init__(self, study: _Optional[_Union[StudyStatus, _Mapping]] = ...) -> None: ...

class FetchResultRequest(_message.Message):
    __slots__ = ("name", "evidence", "offset")
    NAME_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    name: str
    evidence: bool
    offset: int
    def __init__(self, name: _Optional[str] = ..., evidence: _Optional[bool] = ..., offset: _Optional[int] = ...) -> None: ...

class FetchResultResponse(_message.Message):
    __slots__ = ("chunk",)
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    chunk: _documents_pb2.Chunk
    def __init__(self, chunk: _Optional[_Union[_documents_pb2.Chunk, _Mapping]] = ...) -> None: ...

class InviteProviderRequest(_message.Message):
    __slots__ = ("name", "invitee")
    NAME_FIELD_NUMBER: _ClassVar[int]
    INVITEE_FIELD_NUMBER: _ClassVar[int]
    name: str
    invitee: Invitee
    def __init__(self, name: _Optional[str] = ..., invitee: _Optional[_Union[Invitee, _Mapping]] = ...) -> None: ...

class InviteProviderResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RemoveProviderRequest(_message.Message):
    __slots__ = ("name", "provider", "reason")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    name: str
    provider: str
    reason: str
    def __init__(self, name: _Optional[str] = ..., provider: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...

class RemoveProviderResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class PublishResultRequest(_message.Message):
    __slots__ = ("name", "result_id")
    NAME_FIELD_NUMBER: _ClassVar[int]
    RESULT_ID_FIELD_NUMBER: _ClassVar[int]
    name: str
    result_id: str
    def __init__(self, name: _Optional[str] = ..., result_id: _Optional[str] = ...) -> None: ...

class PublishResultResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RetryStudyRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class RetryStudyResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CancelStudyRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class CancelStudyResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DeleteStudyRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class DeleteStudyResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
