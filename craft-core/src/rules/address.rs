//! Mail addresses (RFC 5321 and 5322) and URIs (RFC 3986).

use std::net::{Ipv4Addr, Ipv6Addr};

use super::format::{is_digits, is_hex};

/// A set of ASCII characters: letters, digits and some more.
struct Alphabet([bool; 256]);

impl Alphabet {
    const fn with(more: &[u8]) -> Self {
        let mut members = [false; 256];
        let mut at = 0;
        while at < 128 {
            members[at] |= (at as u8).is_ascii_alphanumeric();
            if at < more.len() {
                members[more[at] as usize] = true;
            }
            at += 1;
        }
        Self(members)
    }

    fn spells(&self, text: &[u8]) -> bool {
        text.iter().all(|&b| self.0[usize::from(b)])
    }
}

static ATOM: Alphabet = Alphabet::with(b"!#$%&'*+-/=?^_`{|}~");
static LABEL: Alphabet = Alphabet::with(b"-");
static SCHEME: Alphabet = Alphabet::with(b"+-.");
static HOST: Alphabet = Alphabet::with(b"-._~!$&'()*+,;=%");
static USER: Alphabet = Alphabet::with(b"-._~!$&'()*+,;=%:");
static PATH: Alphabet = Alphabet::with(b"-._~!$&'()*+,;=%:@/");
/// With brackets, as in `?ids[]=1`, which craftgo's publishers let through.
static QUERY: Alphabet = Alphabet::with(b"-._~!$&'()*+,;=%:@/?[]");

pub(super) fn is_email(text: &str) -> bool {
    let Some(at) = text.bytes().rposition(|b| b == b'@') else {
        return false;
    };
    let (local, domain) = (&text[..at], &text[at + 1..]);
    let local_is_valid = match between(local, '"', '"') {
        Some(quoted) => is_quoted_text(quoted),
        None => dotted(local).all(|atom| !atom.is_empty() && ATOM.spells(atom)),
    };
    local_is_valid && is_mail_domain(domain)
}

fn dotted(text: &str) -> impl Iterator<Item = &[u8]> {
    text.as_bytes().split(|&b| b == b'.')
}

fn between(text: &str, open: char, close: char) -> Option<&str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

fn is_quoted_text(text: &str) -> bool {
    let is_printable = |b: u8| (b' '..=b'~').contains(&b);
    let mut bytes = text.bytes();
    while let Some(b) = bytes.next() {
        let is_valid = match b {
            b'\\' => bytes.next().is_some_and(is_printable),
            _ => b != b'"' && is_printable(b),
        };
        if !is_valid {
            return false;
        }
    }
    true
}

fn is_mail_domain(domain: &str) -> bool {
    let Some(literal) = between(domain, '[', ']') else {
        return dotted(domain)
            .all(|label| !matches!(label, [] | [b'-', ..] | [.., b'-']) && LABEL.spells(label));
    };
    match literal.split_once(':') {
        Some((tag, address)) => {
            tag.eq_ignore_ascii_case("IPv6") && address.parse::<Ipv6Addr>().is_ok()
        }
        None => literal.parse::<Ipv4Addr>().is_ok(),
    }
}

pub(super) fn is_uri(text: &str) -> bool {
    scheme_and_host(text).is_some()
}

pub(super) fn is_url(text: &str) -> bool {
    scheme_and_host(text).is_some_and(|(scheme, host)| {
        let is_web = scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https");
        is_web && !host.is_empty()
    })
}

fn scheme_and_host(uri: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = uri.split_once(':')?;
    let (rest, fragment) = rest.split_once('#').unwrap_or((rest, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_once('/').unwrap_or((rest, "")),
        None => ("", rest),
    };
    let (user, server) = authority.split_once('@').unwrap_or(("", authority));
    let (host, port) = match server.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, port),
        _ => (server, ""),
    };
    let is_escape = |after: &str| after.get(..2).is_some_and(is_hex);
    let is_valid = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && SCHEME.spells(scheme.as_bytes())
        && USER.spells(user.as_bytes())
        && is_host(host)
        && is_digits(port)
        && PATH.spells(path.as_bytes())
        && QUERY.spells(query.as_bytes())
        && QUERY.spells(fragment.as_bytes())
        && uri.split('%').skip(1).all(is_escape);
    is_valid.then_some((scheme, host))
}

fn is_host(host: &str) -> bool {
    let Some(literal) = between(host, '[', ']') else {
        return HOST.spells(host.as_bytes());
    };
    match literal.strip_prefix(['v', 'V']).and_then(|rest| rest.split_once('.')) {
        Some((version, address)) => {
            !version.is_empty()
                && is_hex(version)
                && !address.is_empty()
                && USER.spells(address.as_bytes())
        }
        None => literal.parse::<Ipv6Addr>().is_ok(),
    }
}
