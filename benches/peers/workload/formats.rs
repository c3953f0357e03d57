//! The same entries, written in the ways that real lists are.

use std::io::{self, Write};
use std::ops::Range;

use super::senders::{Senders, address, domain};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Plain,
    /// Two entries in five are domains.
    Domains,
    Comments,
    Actions,
    UpperCase,
    Crlf,
    Utf16,
    Csv,
    Json,
    /// The least that `postmap` takes.
    Access,
    Globs,
    Expressions,
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Json => "json",
            _ => "txt",
        }
    }

    /// The usual mail against a list in this format.
    pub fn senders(self, entries: u64) -> Senders {
        let blocked_by: fn(u64) -> String = match self {
            Self::Domains => |index| match index % 5 {
                0 => format!("news@{}", domain(index)),
                1 => format!("news@mail.{}", domain(index)),
                _ => address(index),
            },
            Self::Globs | Self::Expressions => |index| format!("news-42@{}", domain(index)),
            _ => address,
        };
        Senders { blocked_by, ..Senders::of(entries) }
    }

    pub fn write(self, entries: Range<u64>, file: &mut impl Write) -> io::Result<()> {
        let (opening, closing): (&[u8], &[u8]) = match self {
            Self::Utf16 => (b"\xff\xfe", b""),
            Self::Csv => (b"id,email,first_seen\n", b""),
            Self::Json => (b"[\n", b"\n]\n"),
            _ => (b"", b""),
        };
        file.write_all(opening)?;
        for index in entries.clone() {
            if self == Self::Json && index > entries.start {
                file.write_all(b",\n")?;
            }
            self.write_entry(index, file)?;
        }
        file.write_all(closing)
    }

    fn write_entry(self, index: u64, file: &mut impl Write) -> io::Result<()> {
        let address = address(index);
        match self {
            Self::Domains if index % 5 < 2 => writeln!(file, "{}", domain(index)),
            Self::Plain | Self::Domains => writeln!(file, "{address}"),
            Self::Comments => match index % 20 {
                0 => writeln!(file, "\n# Batch {}\n{address}", index / 20),
                1..8 => writeln!(file, "{address}  # report {index}"),
                _ => writeln!(file, "{address}"),
            },
            Self::Actions => match index % 3 {
                0 => writeln!(file, "{address}\tREJECT"),
                1 => writeln!(file, "{address}\tREJECT Listed for abuse"),
                _ => writeln!(file, "{address}\t550 5.7.1 Refused under rule {}", index % 100),
            },
            Self::UpperCase => writeln!(file, "{}", address.to_uppercase()),
            Self::Crlf => write!(file, "{address}\r\n"),
            Self::Utf16 => format!("{address}\r\n")
                .encode_utf16()
                .try_for_each(|unit| file.write_all(&unit.to_le_bytes())),
            Self::Csv => writeln!(file, "{index},{address},2026-03-{:02}", index % 28 + 1),
            Self::Json => write!(file, "  \"{address}\""),
            Self::Access => writeln!(file, "{address} REJECT"),
            Self::Globs => {
                let domain = domain(index);
                match index % 3 {
                    0 => writeln!(file, "*@{}.*", without_top_level(&domain)),
                    1 => writeln!(file, "news-??@{domain}"),
                    _ => writeln!(file, "news*@*{domain}"),
                }
            }
            Self::Expressions => {
                let domain = domain(index);
                match index % 3 {
                    0 => writeln!(file, r"/@{}\.[a-z]+$/", without_top_level(&domain)),
                    _ => writeln!(file, "/^(news|promo)-[0-9]+@{}$/", domain.replace('.', r"\.")),
                }
            }
        }
    }
}

fn without_top_level(domain: &str) -> &str {
    domain.split_once('.').map_or(domain, |(name, _)| name)
}
