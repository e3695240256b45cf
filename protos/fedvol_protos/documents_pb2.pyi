from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Phase(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PHASE_UNSPECIFIED: _ClassVar[Phase]
    PHASE_ENROL: _ClassVar[Phase]
    PHASE_KEY: _ClassVar[Phase]
    PHASE_CELLS: _ClassVar[Phase]
    PHASE_PLANNING: _ClassVar[Phase]
    PHASE_BLOCKS: _ClassVar[Phase]
    PHASE_VALUING: _ClassVar[Phase]
    PHASE_DONE: _ClassVar[Phase]
    PHASE_FAILED: _ClassVar[Phase]
    PHASE_CANCELLED: _ClassVar[Phase]
    PHASE_EXPIRED: _ClassVar[Phase]
    PHASE_REVIEW: _ClassVar[Phase]
    PHASE_SHAPE: _ClassVar[Phase]
    PHASE_QUESTIONS: _ClassVar[Phase]
PHASE_UNSPECIFIED: Phase
PHASE_ENROL: Phase
PHASE_KEY: Phase
PHASE_CELLS: Phase
PHASE_PLANNING: Phase
PHASE_BLOCKS: Phase
PHASE_VALUING: Phase
PHASE_DONE: Phase
PHASE_FAILED: Phase
PHASE_CANCELLED: Phase
PHASE_EXPIRED: Phase
PHASE_REVIEW: Phase
PHASE_SHAPE: Phase
PHASE_QUESTIONS: Phase

class Signed(_message.Message):
    __slots__ = ("payload", "signature")
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    payload: bytes
    signature: bytes
    def __init__(self, payload: _Optional[bytes] = ..., signature: _Optional[bytes] = ...) -> None: ...

class Enrolment(_message.Message):
    __slots__ = ("study_id", "provider", "terms_digest", "verifying_key", "sealing_key", "count", "mean", "squares", "noisy_sums", "losses", "commitment")
    STUDY_ID_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    TERMS_DIGEST_FIELD_NUMBER: _ClassVar[int]
    VERIFYING_KEY_FIELD_NUMBER: _ClassVar[int]
    SEALING_KEY_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    SQUARES_FIELD_NUMBER: _ClassVar[int]
    NOISY_SUMS_FIELD_NUMBER: _ClassVar[int]
    LOSSES_FIELD_NUMBER: _ClassVar[int]
    COMMITMENT_FIELD_NUMBER: _ClassVar[int]
    study_id: str
    provider: str
    terms_digest: bytes
    verifying_key: bytes
    sealing_key: bytes
    count: _containers.RepeatedScalarFieldContainer[int]
    mean: _containers.RepeatedScalarFieldContainer[float]
    squares: _containers.RepeatedScalarFieldContainer[float]
    noisy_sums: bytes
    losses: _containers.RepeatedScalarFieldContainer[bool]
    commitment: bytes
    def __init__(self, study_id: _Optional[str] = ..., provider: _Optional[str] = ..., terms_digest: _Optional[bytes] = ..., verifying_key: _Optional[bytes] = ..., sealing_key: _Optional[bytes] = ..., count: _Optional[_Iterable[int]] = ..., mean: _Optional[_Iterable[float]] = ..., squares: _Optional[_Iterable[float]] = ..., noisy_sums: _Optional[bytes] = ..., losses: _Optional[_Iterable[bool]] = ..., commitment: _Optional[bytes] = ...) -> None: ...

class Member(_message.Message):
    __slots__ = ("name", "verifying_key", "sealing_key")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERIFYING_KEY_FIELD_NUMBER: _ClassVar[int]
    SEALING_KEY_FIELD_NUMBER: _ClassVar[int]
    name: str
    verifying_key: bytes
    sealing_key: bytes
    def __init__(self, name: _Optional[str] = ..., verifying_key: _Optional[bytes] = ..., sealing_key: _Optional[bytes] = ...) -> None: ...

class Roster(_message.Message):
    __slots__ = ("epoch", "members", "mean", "deviation", "edition")
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    DEVIATION_FIELD_NUMBER: _ClassVar[int]
    EDITION_FIELD_NUMBER: _ClassVar[int]
    epoch: int
    members: _containers.RepeatedCompositeFieldContainer[Member]
    mean: _containers.RepeatedScalarFieldContainer[float]
    deviation: _containers.RepeatedScalarFieldContainer[float]
    edition: int
    def __init__(self, epoch: _Optional[int] = ..., members: _Optional[_Iterable[_Union[Member, _Mapping]]] = ..., mean: _Optional[_Iterable[float]] = ..., deviation: _Optional[_Iterable[float]] = ..., edition: _Optional[int] = ...) -> None: ...

class Envelope(_message.Message):
    __slots__ = ("context", "sender", "recipient", "sealed_secret", "key_check")
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    SENDER_FIELD_NUMBER: _ClassVar[int]
    RECIPIENT_FIELD_NUMBER: _ClassVar[int]
    SEALED_SECRET_FIELD_NUMBER: _ClassVar[int]
    KEY_CHECK_FIELD_NUMBER: _ClassVar[int]
    context: bytes
    sender: str
    recipient: str
    sealed_secret: bytes
    key_check: bytes
    def __init__(self, context: _Optional[bytes] = ..., sender: _Optional[str] = ..., recipient: _Optional[str] = ..., sealed_secret: _Optional[bytes] = ..., key_check: _Optional[bytes] = ...) -> None: ...

class KeyProposal(_message.Message):
    __slots__ = ("envelopes",)
    ENVELOPES_FIELD_NUMBER: _ClassVar[int]
    envelopes: _containers.RepeatedCompositeFieldContainer[Signed]
    def __init__(self, envelopes: _Optional[_Iterable[_Union[Signed, _Mapping]]] = ...) -> None: ...

class CellList(_message.Message):
    __slots__ = ("tokens", "counts", "tags", "sample")
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    tokens: bytes
    counts: bytes
    tags: bytes
    sample: bytes
    def __init__(self, tokens: _Optional[bytes] = ..., counts: _Optional[bytes] = ..., tags: _Optional[bytes] = ..., sample: _Optional[bytes] = ...) -> None: ...

class CellSummary(_message.Message):
    __slots__ = ("context", "rows", "cells", "coarse_cells", "key_check", "list_digest", "emptied_cells")
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    CELLS_FIELD_NUMBER: _ClassVar[int]
    COARSE_CELLS_FIELD_NUMBER: _ClassVar[int]
    KEY_CHECK_FIELD_NUMBER: _ClassVar[int]
    LIST_DIGEST_FIELD_NUMBER: _ClassVar[int]
    EMPTIED_CELLS_FIELD_NUMBER: _ClassVar[int]
    context: bytes
    rows: int
    cells: int
    coarse_cells: _containers.RepeatedScalarFieldContainer[int]
    key_check: bytes
    list_digest: bytes
    emptied_cells: int
    def __init__(self, context: _Optional[bytes] = ..., rows: _Optional[int] = ..., cells: _Optional[int] = ..., coarse_cells: _Optional[_Iterable[int]] = ..., key_check: _Optional[bytes] = ..., list_digest: _Optional[bytes] = ..., emptied_cells: _Optional[int] = ...) -> None: ...

class CellReport(_message.Message):
    __slots__ = ("summary", "list")
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    LIST_FIELD_NUMBER: _ClassVar[int]
    summary: Signed
    list: CellList
    def __init__(self, summary: _Optional[_Union[Signed, _Mapping]] = ..., list: _Optional[_Union[CellList, _Mapping]] = ...) -> None: ...

class Plan(_message.Message):
    __slots__ = ("context", "blocks", "assignment", "width")
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    ASSIGNMENT_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    context: bytes
    blocks: int
    assignment: bytes
    width: int
    def __init__(self, context: _Optional[bytes] = ..., blocks: _Optional[int] = ..., assignment: _Optional[bytes] = ..., width: _Optional[int] = ...) -> None: ...

class Shape(_message.Message):
    __slots__ = ("context", "gram", "noisy_sums")
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    GRAM_FIELD_NUMBER: _ClassVar[int]
    NOISY_SUMS_FIELD_NUMBER: _ClassVar[int]
    context: bytes
    gram: bytes
    noisy_sums: bytes
    def __init__(self, context: _Optional[bytes] = ..., gram: _Optional[bytes] = ..., noisy_sums: _Optional[bytes] = ...) -> None: ...

class Whitening(_message.Message):
    __slots__ = ("context", "matrix")
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    MATRIX_FIELD_NUMBER: _ClassVar[int]
    context: bytes
    matrix: bytes
    def __init__(self, context: _Optional[bytes] = ..., matrix: _Optional[bytes] = ...) -> None: ...

class BlockList(_message.Message):
    __slots__ = ("context", "plan_digest", "placement", "grams", "whitening_digest", "noisy_sums")
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    PLAN_DIGEST_FIELD_NUMBER: _ClassVar[int]
    PLACEMENT_FIELD_NUMBER: _ClassVar[int]
    GRAMS_FIELD_NUMBER: _ClassVar[int]
    WHITENING_DIGEST_FIELD_NUMBER: _ClassVar[int]
    NOISY_SUMS_FIELD_NUMBER: _ClassVar[int]
    context: bytes
    plan_digest: bytes
    placement: _containers.RepeatedScalarFieldContainer[int]
    grams: bytes
    whitening_digest: bytes
    noisy_sums: bytes
    def __init__(self, context: _Optional[bytes] = ..., plan_digest: _Optional[bytes] = ..., placement: _Optional[_Iterable[int]] = ..., grams: _Optional[bytes] = ..., whitening_digest: _Optional[bytes] = ..., noisy_sums: _Optional[bytes] = ...) -> None: ...

class Question(_message.Message):
    __slots__ = ("context", "topic", "figures")
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    FIGURES_FIELD_NUMBER: _ClassVar[int]
    context: bytes
    topic: str
    figures: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, context: _Optional[bytes] = ..., topic: _Optional[str] = ..., figures: _Optional[_Iterable[float]] = ...) -> None: ...

class Questions(_message.Message):
    __slots__ = ("questions",)
    QUESTIONS_FIELD_NUMBER: _ClassVar[int]
    questions: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, questions: _Optional[_Iterable[bytes]] = ...) -> None: ...

class NoisyAnswer(_message.Message):
    __slots__ = ("context", "question_digest", "topic", "noisy_sums")
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    QUESTION_DIGEST_FIELD_NUMBER: _ClassVar[int]
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    NOISY_SUMS_FIELD_NUMBER: _ClassVar[int]
    context: bytes
    question_digest: bytes
    topic: str
    noisy_sums: bytes
    def __init__(self, context: _Optional[bytes] = ..., question_digest: _Optional[bytes] = ..., topic: _Optional[str] = ..., noisy_sums: _Optional[bytes] = ...) -> None: ...

class Layout(_message.Message):
    __slots__ = ("set_size", "set_holders", "pattern_set", "pattern_cells", "pattern_even", "pattern_rows", "part_provider", "part_block", "part_set", "part_cells", "twins", "resales")
    SET_SIZE_FIELD_NUMBER: _ClassVar[int]
    SET_HOLDERS_FIELD_NUMBER: _ClassVar[int]
    PATTERN_SET_FIELD_NUMBER: _ClassVar[int]
    PATTERN_CELLS_FIELD_NUMBER: _ClassVar[int]
    PATTERN_EVEN_FIELD_NUMBER: _ClassVar[int]
    PATTERN_ROWS_FIELD_NUMBER: _ClassVar[int]
    PART_PROVIDER_FIELD_NUMBER: _ClassVar[int]
    PART_BLOCK_FIELD_NUMBER: _ClassVar[int]
    PART_SET_FIELD_NUMBER: _ClassVar[int]
    PART_CELLS_FIELD_NUMBER: _ClassVar[int]
    TWINS_FIELD_NUMBER: _ClassVar[int]
    RESALES_FIELD_NUMBER: _ClassVar[int]
    set_size: _containers.RepeatedScalarFieldContainer[int]
    set_holders: _containers.RepeatedScalarFieldContainer[int]
    pattern_set: _containers.RepeatedScalarFieldContainer[int]
    pattern_cells: _containers.RepeatedScalarFieldContainer[int]
    pattern_even: _containers.RepeatedScalarFieldContainer[int]
    pattern_rows: _containers.RepeatedScalarFieldContainer[int]
    part_provider: _containers.RepeatedScalarFieldContainer[int]
    part_block: _containers.RepeatedScalarFieldContainer[int]
    part_set: _containers.RepeatedScalarFieldContainer[int]
    part_cells: _containers.RepeatedScalarFieldContainer[int]
    twins: _containers.RepeatedScalarFieldContainer[int]
    resales: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, set_size: _Optional[_Iterable[int]] = ..., set_holders: _Optional[_Iterable[int]] = ..., pattern_set: _Optional[_Iterable[int]] = ..., pattern_cells: _Optional[_Iterable[int]] = ..., pattern_even: _Optional[_Iterable[int]] = ..., pattern_rows: _Optional[_Iterable[int]] = ..., part_provider: _Optional[_Iterable[int]] = ..., part_block: _Optional[_Iterable[int]] = ..., part_set: _Optional[_Iterable[int]] = ..., part_cells: _Optional[_Iterable[int]] = ..., twins: _Optional[_Iterable[int]] = ..., resales: _Optional[_Iterable[int]] = ...) -> None: ...

class Basis(_message.Message):
    __slots__ = ("provider", "enrolment_digest", "cell_summary_digest", "blocks_digest", "shape_digest", "answer_digests")
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    ENROLMENT_DIGEST_FIELD_NUMBER: _ClassVar[int]
    CELL_SUMMARY_DIGEST_FIELD_NUMBER: _ClassVar[int]
    BLOCKS_DIGEST_FIELD_NUMBER: _ClassVar[int]
    SHAPE_DIGEST_FIELD_NUMBER: _ClassVar[int]
    ANSWER_DIGESTS_FIELD_NUMBER: _ClassVar[int]
    provider: str
    enrolment_digest: bytes
    cell_summary_digest: bytes
    blocks_digest: bytes
    shape_digest: bytes
    answer_digests: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, provider: _Optional[str] = ..., enrolment_digest: _Optional[bytes] = ..., cell_summary_digest: _Optional[bytes] = ..., blocks_digest: _Optional[bytes] = ..., shape_digest: _Optional[bytes] = ..., answer_digests: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Verdict(_message.Message):
    __slots__ = ("study_id", "context", "result_json", "basis", "layout_digest")
    STUDY_ID_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    RESULT_JSON_FIELD_NUMBER: _ClassVar[int]
    BASIS_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_DIGEST_FIELD_NUMBER: _ClassVar[int]
    study_id: str
    context: bytes
    result_json: str
    basis: _containers.RepeatedCompositeFieldContainer[Basis]
    layout_digest: bytes
    def __init__(self, study_id: _Optional[str] = ..., context: _Optional[bytes] = ..., result_json: _Optional[str] = ..., basis: _Optional[_Iterable[_Union[Basis, _Mapping]]] = ..., layout_digest: _Optional[bytes] = ...) -> None: ...

class Submissions(_message.Message):
    __slots__ = ("provider", "enrolment", "cell_summary", "blocks", "shape", "answers")
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    ENROLMENT_FIELD_NUMBER: _ClassVar[int]
    CELL_SUMMARY_FIELD_NUMBER: _ClassVar[int]
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    provider: str
    enrolment: Signed
    cell_summary: Signed
    blocks: Signed
    shape: Signed
    answers: _containers.RepeatedCompositeFieldContainer[Signed]
    def __init__(self, provider: _Optional[str] = ..., enrolment: _Optional[_Union[Signed, _Mapping]] = ..., cell_summary: _Optional[_Union[Signed, _Mapping]] = ..., blocks: _Optional[_Union[Signed, _Mapping]] = ..., shape: _Optional[_Union[Signed, _Mapping]] = ..., answers: _Optional[_Iterable[_Union[Signed, _Mapping]]] = ...) -> None: ...

class Evidence(_message.Message):
    __slots__ = ("verdict", "coordinator_key", "terms_json", "roster", "layout", "submissions", "whitening", "questions")
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    COORDINATOR_KEY_FIELD_NUMBER: _ClassVar[int]
    TERMS_JSON_FIELD_NUMBER: _ClassVar[int]
    ROSTER_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    SUBMISSIONS_FIELD_NUMBER: _ClassVar[int]
    WHITENING_FIELD_NUMBER: _ClassVar[int]
    QUESTIONS_FIELD_NUMBER: _ClassVar[int]
    verdict: Signed
    coordinator_key: bytes
    terms_json: str
    roster: bytes
    layout: bytes
    submissions: _containers.RepeatedCompositeFieldContainer[Submissions]
    whitening: bytes
    questions: bytes
    def __init__(self, verdict: _Optional[_Union[Signed, _Mapping]] = ..., coordinator_key: _Optional[bytes] = ..., terms_json: _Optional[str] = ..., roster: _Optional[bytes] = ..., layout: _Optional[bytes] = ..., submissions: _Optional[_Iterable[_Union[Submissions, _Mapping]]] = ..., whitening: _Optional[bytes] = ..., questions: _Optional[bytes] = ...) -> None: ...

class Chunk(_message.Message):
    __slots__ = ("digest", "size", "offset", "data")
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    digest: bytes
    size: int
    offset: int
    data: bytes
    def __init__(self, digest: _Optional[bytes] = ..., size: _Optional[int] = ..., offset: _Optional[int] = ..., data: _Optional[bytes] = ...) -> None: ...
