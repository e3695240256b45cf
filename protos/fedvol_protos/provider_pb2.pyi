from fedvol_protos import documents_pb2 as _documents_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Step(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STEP_UNSPECIFIED: _ClassVar[Step]
    STEP_WAIT: _ClassVar[Step]
    STEP_PROPOSE_KEY: _ClassVar[Step]
    STEP_SEND_CELLS: _ClassVar[Step]
    STEP_SEND_BLOCKS: _ClassVar[Step]
    STEP_FETCH_RESULT: _ClassVar[Step]
    STEP_STOP: _ClassVar[Step]
    STEP_SEND_SHAPE: _ClassVar[Step]
    STEP_ANSWER: _ClassVar[Step]

class Upload(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    UPLOAD_UNSPECIFIED: _ClassVar[Upload]
    UPLOAD_KEY: _ClassVar[Upload]
    UPLOAD_CELLS: _ClassVar[Upload]
    UPLOAD_BLOCKS: _ClassVar[Upload]
    UPLOAD_SHAPE: _ClassVar[Upload]
    UPLOAD_ANSWER: _ClassVar[Upload]

class Download(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DOWNLOAD_UNSPECIFIED: _ClassVar[Download]
    DOWNLOAD_ROSTER: _ClassVar[Download]
    DOWNLOAD_ENVELOPE: _ClassVar[Download]
    DOWNLOAD_PLAN: _ClassVar[Download]
    DOWNLOAD_VERDICT: _ClassVar[Download]
    DOWNLOAD_WHITENING: _ClassVar[Download]
    DOWNLOAD_QUESTIONS: _ClassVar[Download]
STEP_UNSPECIFIED: Step
STEP_WAIT: Step
STEP_PROPOSE_KEY: Step
STEP_SEND_CELLS: Step
STEP_SEND_BLOCKS: Step
STEP_FETCH_RESULT: Step
STEP_STOP: Step
STEP_SEND_SHAPE: Step
STEP_ANSWER: Step
UPLOAD_UNSPECIFIED: Upload
UPLOAD_KEY: Upload
UPLOAD_CELLS: Upload
UPLOAD_BLOCKS: Upload
UPLOAD_SHAPE: Upload
UPLOAD_ANSWER: Upload
DOWNLOAD_UNSPECIFIED: Download
DOWNLOAD_ROSTER: Download
DOWNLOAD_ENVELOPE: Download
DOWNLOAD_PLAN: Download
DOWNLOAD_VERDICT: Download
DOWNLOAD_WHITENING: Download
DOWNLOAD_QUESTIONS: Download

class EnrolRequest(_message.Message):
    __slots__ = ("enrolment", "credential_digest")
    ENROLMENT_FIELD_NUMBER: _ClassVar[int]
    CREDENTIAL_DIGEST_FIELD_NUMBER: _ClassVar[int]
    enrolment: _documents_pb2.Signed
    credential_digest: bytes
    def __init__(self, enrolment: _Optional[_Union[_documents_pb2.Signed, _Mapping]] = ..., credential_digest: _Optional[bytes] = ...) -> None: ...

class EnrolResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class PollRequest(_message.Message):
    __slots__ = ("wait_seconds",)
    WAIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    wait_seconds: int
    def __init__(self, wait_seconds: _Optional[int] = ...) -> None: ...

class PollResponse(_message.Message):
    __slots__ = ("step", "phase", "epoch", "waiting_count", "waiting_for", "blocked_by", "progress", "reason", "questions")
    STEP_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    WAITING_COUNT_FIELD_NUMBER: _ClassVar[int]
    WAITING_FOR_FIELD_NUMBER: _ClassVar[int]
    BLOCKED_BY_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    QUESTIONS_FIELD_NUMBER: _ClassVar[int]
    step: Step
    phase: _documents_pb2.Phase
    epoch: int
    waiting_count: int
    waiting_for: _containers.RepeatedScalarFieldContainer[str]
    blocked_by: _containers.RepeatedScalarFieldContainer[str]
    progress: float
    reason: str
    questions: int
    def __init__(self, step: _Optional[_Union[Step, str]] = ..., phase: _Optional[_Union[_documents_pb2.Phase, str]] = ..., epoch: _Optional[int] = ..., waiting_count: _Optional[int] = ..., waiting_for: _Optional[_Iterable[str]] = ..., blocked_by: _Optional[_Iterable[str]] = ..., progress: _Optional[float] = ..., reason: _Optional[str] = ..., questions: _Optional[int] = ...) -> None: ...

class SubmitRequest(_message.Message):
    __slots__ = ("upload", "epoch", "chunk")
    UPLOAD_FIELD_NUMBER: _ClassVar[int]
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    upload: Upload
    epoch: int
    chunk: _documents_pb2.Chunk
    def __init__(self, upload: _Optional[_Union[Upload, str]] = ..., epoch: _Optional[int] = ..., chunk: _Optional[_Union[_documents_pb2.Chunk, _Mapping]] = ...) -> None: ...

class SubmitResponse(_message.Message):
    __slots__ = ("received",)
    RECEIVED_FIELD_NUMBER: _ClassVar[int]
    received: int
    def __init__(self, received: _Optional[int] = ...) -> None: ...

class FetchRequest(_message.Message):
    __slots__ = ("download", "epoch", "offset")
    DOWNLOAD_FIELD_NUMBER: _ClassVar[int]
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    download: Download
    epoch: int
    offset: int
    def __init__(self, download: _Optional[_Union[Download, str]] = ..., epoch: _Optional[int] = ..., offset: _Optional[int] = ...) -> None: ...

class FetchResponse(_message.Message):
    __slots__ = ("chunk",)
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    chunk: _documents_pb2.Chunk
    def __init__(self, chunk: _Optional[_Union[_documents_pb2.Chunk, _Mapping]] = ...) -> None: ...

class DeclineRequest(_message.Message):
    __slots__ = ("reason",)
    REASON_FIELD_NUMBER: _ClassVar[int]
    reason: str
    def __init__(self, reason: _Optional[str] = ...) -> None: ...

class DeclineResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class LeaveRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class LeaveResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetBriefingRequest(_message.Message):
    __slots__ = ("challenge",)
    CHALLENGE_FIELD_NUMBER: _ClassVar[int]
    challenge: bytes
    def __init__(self, challenge: _Optional[bytes] = ...) -> None: ...

class GetBriefingResponse(_message.Message):
    __slots__ = ("briefing",)
    BRIEFING_FIELD_NUMBER: _ClassVar[int]
    briefing: _documents_pb2.Signed
    def __init__(self, briefing: _Optional[_Union[_documents_pb2.Signed, _Mapping]] = ...) -> None: ...

class Briefing(_message.Message):
    __slots__ = ("study_id", "provider", "challenge", "standing", "documents", "one_answers_for_all", "accepted")
    STUDY_ID_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    CHALLENGE_FIELD_NUMBER: _ClassVar[int]
    STANDING_FIELD_NUMBER: _ClassVar[int]
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    ONE_ANSWERS_FOR_ALL_FIELD_NUMBER: _ClassVar[int]
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    study_id: str
    provider: str
    challenge: bytes
    standing: PollResponse
    documents: _containers.RepeatedCompositeFieldContainer[ListedDocument]
    one_answers_for_all: bool
    accepted: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, study_id: _Optional[str] = ..., provider: _Optional[str] = ..., challenge: _Optional[bytes] = ..., standing: _Optional[_Union[PollResponse, _Mapping]] = ..., documents: _Optional[_Iterable[_Union[ListedDocument, _Mapping]]] = ..., one_answers_for_all: _Optional[bool] = ..., accepted: _Optional[_Iterable[bytes]] = ...) -> None: ...

class ListedDocument(_message.Message):
    __slots__ = ("download", "digest")
    DOWNLOAD_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    download: Download
    digest: bytes
    def __init__(self, download: _Optional[_Union[Download, str]] = ..., digest: _Optional[bytes] = ...) -> None: ...
