"""The stated limits of a study. Input past one of them is refused."""

MAX_PROVIDERS = 5_000
MAX_PEERS = 300  # providers who judge one another: a result holds a figure for every pair
MAX_FEATURES = 2_048
MAX_NAME_LENGTH = 100
MAX_TERMS_BYTES = 1 << 20
MAX_CELLS = 75_000_000  # per provider: what fits the 2 GiB of one protobuf message
MAX_ROWS = 1 << 40  # per provider
MAX_BLOCKS = 4_096  # per provider
MAX_QUESTIONS = 16  # in a private study, after the first
MAX_GRAM_BYTES = 2 << 30  # all the Gram matrices of a study, unpacked
MAX_REASON_LENGTH = 1_000
MAX_ENVELOPE_BYTES = 300 + 8 * MAX_NAME_LENGTH  # two names of four bytes a character
CHUNK_BYTES = 1 << 19  # well under gRPC's 4 MiB, and under the 1 MiB that proxies often allow
HEAVY_LOSS = 0.1  # of the rows: if so many are dropped, withheld or clipped, users are told
