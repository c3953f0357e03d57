//! Senders that other servers rewrote: bounce tags and SRS. Input is already lower-case.

/// Forwarders do not nest their wrappers nearly this deep.
pub const MAX_NESTING: usize = 8;

/// Drops BATV, Barracuda and SparkPost bounce tags.
#[inline]
pub fn without_bounce_tag(mut local: &str) -> &str {
    // Most local parts are ruled out by their first letters.
    while matches!(local.as_bytes(), [b'p', b'r', ..] | [b'b', b't', ..] | [b'm', b's', ..]) {
        match strip_bounce_tag(local) {
            Some(inner) if !inner.is_empty() => local = inner,
            _ => break,
        }
    }
    local
}

fn strip_bounce_tag(local: &str) -> Option<&str> {
    if let Some(rest) = local.strip_prefix("prvs=") {
        let is_tag = |text: &str| text.len() == 10 && text.bytes().all(|b| b.is_ascii_hexdigit());
        let (first, after) = rest.split_once('=')?;
        if is_tag(first) {
            return Some(after);
        }
        // Some servers put the tag last.
        let (before, last) = rest.rsplit_once('=')?;
        return Some(if is_tag(last) { before } else { after });
    }
    if let Some(rest) = local.strip_prefix("btv1==") {
        return Some(rest.split_once("==")?.1);
    }
    Some(local.strip_prefix("msprvs1=")?.split_once('=')?.1)
}

/// The local part and domain of the sender inside an SRS local part.
pub fn srs_original(local: &str) -> Option<(&str, &str)> {
    memchr::memchr(b'=', local.as_bytes())?;
    let signed = after_scheme(local, "srs0")
        .or_else(|| {
            // SRS1 puts its own hash and the first forwarder before the SRS0 fields.
            let first_hop = after_scheme(local, "srs1")?.splitn(3, '=').nth(2)?;
            after_scheme(first_hop, "")
        })
        .or_else(|| Some(local.split_once("+srs=")?.1))?;
    let mut fields = signed.splitn(4, '=').skip(2);
    let (domain, user) = (fields.next()?, fields.next()?);
    // In database mode the domain field is "1", and the sender cannot be recovered.
    (domain.contains('.') && !user.is_empty()).then_some((user, domain))
}

fn after_scheme<'a>(local: &'a str, scheme: &str) -> Option<&'a str> {
    local.strip_prefix(scheme)?.strip_prefix(['=', '+', '-'])
}
