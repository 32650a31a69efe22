"""Every limit on input, in one place. `docs/limits.md` lists them for users."""

KIB = 1024
MIB = 1024 * KIB

# Part of the log format: verdicts depend on these, so changing one needs a new version of the rules.
EVENT_BYTES = 32 * KIB
ENTRY_BYTES = 65_535  # An entry bundle gives each entry a 16-bit length.
INPUTS = 64
JSON_DEPTH = 64
DELEGATION_DEPTH = 64
SCOPE_RULES = 256  # Narrowing compares each child rule with each parent rule.
LARGEST_NUMBER = 2**53
DECIMAL_PLACES = 400  # Enough for any double.
LABELS_PER_ACTOR = 32
LABELS_PER_ENTRY = 256
PENDING_RETURNS = 64
RUNNING_CALLS = 1024  # Awaited acts with no outcome, in one context.
ORIGIN_VALUES = 1000
ORIGINS_BYTES = 12 * KIB
TRUST_PATTERNS = 64  # For one truster and trustee.
CLOCK_SKEW_SECONDS = 300
REPLICA_KEY_SECONDS = 24 * 3600
ERASED_TOGETHER = 256  # Events named by one `erase`.
PERSON_CHARACTERS = 320
KNOWN_SECRET_CHARACTERS = 32768
KNOWN_SECRET_GUESSES = 4096
ORIGIN_GUESSES = 500_000

# Requests.
TOKEN_SECONDS = 300
BATCH_EVENTS = 1000
BATCH_BYTES = 64 * MIB
ATTACHMENT_BYTES = 4 * MIB
REFUSAL_BURST = 1500
REFUSALS_PER_SECOND = 10
HEADER_BYTES = 64 * KIB
HEADER_SECONDS = 10
BODY_SECONDS = 30
SEND_SECONDS = 60  # The longest that a client may leave a reply unread.
IDLE_SECONDS = 75  # Longer than the 60 for which load balancers commonly reuse a connection.
CONNECTIONS = 10_000
BODY_BYTES_IN_FLIGHT = 256 * MIB
QUEUED_EVENTS = 50_000
QUEUED_BYTES = 256 * MIB
QUEUED_QUERIES = 64

# Running the service.
COMMIT_EVENTS = 4000  # A commit takes no more requests once it has this many events.
COMMIT_SECONDS = 45  # A request that has waited this long for its commit gets a 503.
STALLED_SECONDS = 10  # A node whose commit has taken this long is not ready, and turns new events away.
LOCK_SECONDS = 30  # The longest wait for the store's write lock.
STANDBY_SECONDS = 3  # The longest that a reader waits for a synchronous standby.
PROMOTION_SECONDS = 3  # The pause after a failover. Each node checks the store several times within it.
REPLICA_LAG_SECONDS = 5  # A read replica further behind than this is passed over.
WEBHOOK_SECONDS = 10
OIDC_SIGN_IN_SECONDS = 600
OIDC_PROVIDER_SECONDS = 10
FORWARD_SECONDS = 5

# Answers.
PAGE_ROWS = 1000
LARGEST_PAGE_ROWS = 100_000
SEARCH_CHARACTERS = 8192
WITHHELD_COUNTED = 1000  # A list counts no further, so that an agent's small answer stays quick in a large log.
BLAME_EXAMINED = 1000
BLAME_VALUES = 256
BLAME_TRAIL = 2000
GRAPH_EVENTS = 100_000  # The nearest or newest are drawn, and the graph counts the rest.
GRAPH_EXPANSIONS = 12  # Folds opened at once. Layout time grows faster than the number of boxes.
CONSOLE_LINK_SECONDS = 120
CONSOLE_IDLE_SECONDS = 3600
CONSOLE_SESSION_SECONDS = 12 * 3600
CONSOLE_SESSIONS_PER_ACTOR = 20
LINES_FILE_BYTES = 4 * MIB
LINES_HISTORY_BYTES = 256 * MIB
LINES_WRITES = 10_000
IMPACT_FILES = 100
ALERT_EVENTS = 20_000
ALERT_SECRET_GUESSES = 500_000
ALERT_SOURCES = 1_000_000

# Files and evidence.
NOTE_BYTES = 1 * MIB
NOTE_SIGNATURES = 100
CASE_ENTRIES = 200_000
CASE_BYTES = 256 * MIB
WITNESSES = 32
WITNESS_REQUEST_BYTES = 64 * KIB
POLICY_BYTES = 16 * MIB  # A policy file. It is read by the command, never by the service.
RECONCILED_BYTES = 256 * MIB

# Imported traces. Sizes count after decompression.
TRACE_FILE_BYTES = 64 * 1024 * MIB
TRACE_DOCUMENT_BYTES = 256 * MIB  # One JSON document or protobuf message; a file may hold many.
TRACE_COMPRESSION_RATIO = 500  # Real traces shrink 5 to 100 times, and gzip's best is about 1,000.
TRACE_DECODING_BYTES = 2048 * MIB  # Memory for `whodid import` while it reads.
TRACE_OTHER_RECORDS = 1_000_000  # Lines, documents and records of a file that are not spans.
TRACE_OTHER_RECORDS_PER_SPAN = 100
TRACE_VALUE_DEPTH = 64
TRACE_TEXT_VALUES = 100_000  # JSON inside a string stays text if it has more commas and opening brackets.
TRACE_SPANS = 200_000  # In one trace, which is interpreted in memory.
TRACE_BYTES = 256 * MIB
TRACE_VALUE_BYTES = 64  # What each value adds to a trace's size, since a short one takes as much memory.
TRACE_CONTENT_COPIES = 16
TRACE_NAME_CHARACTERS = 200
TRACE_REMEMBERED_PHRASES = 2_000_000
TRACES_ASKED = 100
OTLP_REQUEST_BYTES = 64 * MIB
OTLP_REQUEST_SPANS = 100_000  # A collector sends 8,192 by default.
OTLP_RECALLED_TRACES = 100
OTLP_BACKLOG_BYTES = 4 * 1024 * MIB
OTLP_DECODING_BYTES = 1024 * MIB  # Memory for the process that decodes a request. Two bytes can ask for hundreds.
TRANSCRIPT_BYTES = 1024 * MIB
TRANSCRIPT_RECORDS = 2_000_000
TRANSCRIPT_DEPTH = 32

# Integrations.
SPOOL_BYTES = 1024 * MIB  # Events that an observer keeps on disk while the ledger is away.
REMEMBERED_TASKS = 4096  # Per client: the tasks whose versions, and the A2A exchanges whose grants, it keeps in mind.
CARD_BYTES = 1 * MIB
CARD_SIGNATURES = 16
ILANG_CHARACTERS = 4 * MIB
ILANG_DECLARATIONS = 1000
WITNESS_URL_CHARACTERS = 2048
HOOK_PAYLOAD_BYTES = 64 * MIB
HOOK_WATCHED_FILES = 50_000
HOOK_FILE_BYTES = 1 * MIB
HOOK_REMEMBERED_EVENTS = 2000
MCP_MESSAGE_BYTES = 64 * MIB
MCP_PAUSED_CALLS = 256
BRANCH_ACTORS = 32
UNANSWERED_CALLS = 128
FILE_EDITS = 1000
