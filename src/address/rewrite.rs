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
    // Most local parts are ruled out here.
    memchr::memchr(b'=', local.as_bytes())?;
    let mut fields = srs_fields(local)?.splitn(4, '=').skip(2);
    let domain = fields.next()?;
    let user = fields.next()?;
    // In database mode the domain field is "1", and the sender cannot be recovered.
    if domain.contains('.') && !user.is_empty() { Some((user, domain)) } else { None }
}

/// The part that reads `hash=time=domain=user`.
fn srs_fields(local: &str) -> Option<&str> {
    if let Some(fields) = after_scheme(local, "srs0") {
        return Some(fields);
    }
    // SRS1 puts its own hash and the first forwarder before the SRS0 fields.
    if let Some(rest) = after_scheme(local, "srs1")
        && let Some(first_hop) = rest.splitn(3, '=').nth(2)
        && let Some(fields) = after_scheme(first_hop, "")
    {
        return Some(fields);
    }
    let (_forwarder, fields) = local.split_once("+srs=")?;
    Some(fields)
}

fn after_scheme<'a>(local: &'a str, scheme: &str) -> Option<&'a str> {
    local.strip_prefix(scheme)?.strip_prefix(['=', '+', '-'])
}
