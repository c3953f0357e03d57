//! Public suffixes, under which unrelated people register domains.

/// True for `com`, `co.uk` and the like, by the ICANN part of the public suffix list.
pub fn is_public_suffix(domain: &str) -> bool {
    let suffix = psl::suffix(domain.as_bytes());
    suffix.is_some_and(|s| s.typ() == Some(psl::Type::Icann) && s.as_bytes().len() == domain.len())
        || is_ruled_only_below(domain)
}

/// Some top-level domains, such as `za` and `ck`, appear in the list only through their children.
fn is_ruled_only_below(domain: &str) -> bool {
    !domain.is_empty()
        && !domain.contains('.')
        && psl::suffix(format!("co.{domain}").as_bytes()).is_some_and(|suffix| suffix.is_known())
}
