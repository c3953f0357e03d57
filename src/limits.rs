//! Bounds on input, all far above real use. docs/reliability.md says what happens past each.

/// Bytes in a milter packet or a policy request.
pub const REQUEST_BYTES: usize = 1 << 20;
/// Bytes that all connections together may hold, beyond a small allowance for each.
pub const BUFFERED_BYTES: usize = 64 << 20;
pub const CONNECTIONS: usize = 20_000;
pub const RECIPIENTS: usize = 50_000;
pub const ADDRESS_BYTES: usize = 4096;
/// Addresses in all of a message's headers of one name.
pub const HEADER_ADDRESSES: usize = 500;
/// Bytes in all of a message's headers of one name.
pub const HEADER_BYTES: usize = 256 << 10;

/// Bytes in a list's line with its continuations, or in a CSV row.
pub const LINE_BYTES: usize = 64 << 10;
/// Bytes in one element of a JSON list.
pub const JSON_ELEMENT_BYTES: usize = 1 << 20;
pub const LIST_BYTES: u64 = 32 << 30;
/// Bytes in a glob. An expression may fill its line.
pub const PATTERN_BYTES: usize = 2048;
pub const GLOBS: usize = 100_000;
pub const EXPRESSIONS: usize = 10_000;
/// Compiled size of one regular expression.
pub const COMPILED_EXPRESSION_BYTES: usize = 8 << 20;
/// The text and compiled size of all of a list's patterns.
pub const PATTERNS_BYTES: usize = 64 << 20;
/// Keys times recipients on one line.
pub const LINE_ENTRIES: usize = 10_000;
/// Values of one `client=` or `signed=`.
pub const CONDITION_VALUES: usize = 200;
/// Entries with `until=`, `client=` or `signed=` that one message matches.
pub const CONDITIONAL_MATCHES: usize = 20_000;
/// Entries that one verdict credits with a hit, beside the one that is behind it.
pub const OTHER_MATCHES: usize = 100;
/// Entries whose hits are remembered, in all lists together.
pub const COUNTED_ENTRIES: usize = 100_000;

/// Past any of these three, none of a message's signatures counts.
pub const SIGNED_BODY_BYTES: usize = 64 << 20;
pub const SIGNED_HEADER_BYTES: usize = 256 << 10;
pub const SIGNED_HEADERS: usize = 1000;
/// Further signatures are passed over, and so is one that covers more headers.
pub const SIGNATURES: usize = 16;
pub const HEADERS_IN_SIGNATURE: usize = 256;
