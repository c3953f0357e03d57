//! Sends mail through real Postfix, Sendmail and Exim, set up from the snippets in `docs/`.
//!
//! The tests need root and the servers that `scripts/fetch-servers` unpacks; `scripts/test` sees
//! to both. Nothing is installed or delivered: each test has a [`host::Host`] of its own.

#[path = "../support/mod.rs"]
mod support;

mod host;
mod mail;
mod scenarios;
mod servers;
mod smtp;

mod access_tables;
mod conditions;
mod daily_jobs;
mod exim;
mod postfix_milter;
mod postfix_policy;
mod postfix_site;
mod random_mail;
mod sendmail;
