//! Domains that so many people share that a feed must not block them whole.

use std::collections::BTreeSet;

use super::Kind;
use super::keys::domain_key_covers;
use super::patterns::pattern_matches;
use super::sample::ANY_LOCAL;
use crate::address::Address;

const MAILBOX_PROVIDERS: &str = "
    126.com 139.com 163.com abv.bg aim.com aol.com aol.co.uk att.net bellsouth.net bigpond.com
    bk.ru bluewin.ch bol.com.br btinternet.com centrum.cz charter.net comcast.net cox.net daum.net
    docomo.ne.jp earthlink.net ezweb.ne.jp fastmail.com fastmail.fm foxmail.com free.fr freenet.de
    gmail.com gmx.at gmx.ch gmx.com gmx.de gmx.fr gmx.net googlemail.com hanmail.net hey.com
    hotmail.ca hotmail.co.jp hotmail.co.uk hotmail.com hotmail.com.br hotmail.de hotmail.es
    hotmail.fr hotmail.it icloud.com inbox.ru interia.pl laposte.net libero.it list.ru live.ca
    live.co.uk live.com live.com.au live.de live.fr live.it live.nl mac.com mail.com mail.ru
    mailbox.org me.com msn.com naver.com o2.pl onet.pl orange.fr outlook.com outlook.de outlook.es
    outlook.fr outlook.it outlook.jp pm.me posteo.de proton.me protonmail.ch protonmail.com qq.com
    rambler.ru rediffmail.com rocketmail.com rogers.com sbcglobal.net seznam.cz sfr.fr shaw.ca
    sina.cn sina.com sky.com sohu.com t-online.de telenet.be terra.com.br tuta.com tuta.io
    tutanota.com ukr.net uol.com.br verizon.net virgilio.it wanadoo.fr web.de wp.pl ya.ru yahoo.ca
    yahoo.co.id yahoo.co.in yahoo.co.jp yahoo.co.uk yahoo.com yahoo.com.ar yahoo.com.au
    yahoo.com.br yahoo.com.hk yahoo.com.mx yahoo.com.ph yahoo.com.sg yahoo.com.tw yahoo.com.vn
    yahoo.de yahoo.es yahoo.fr yahoo.in yahoo.it yandex.com yandex.ru yeah.net ymail.com ziggo.nl
    zoho.com zoho.eu zohomail.com";

const LARGE_SENDERS: &str = "
    adobe.com airbnb.com amazon.ca amazon.co.jp amazon.co.uk amazon.com amazon.de amazon.es
    amazon.fr amazon.in amazon.it apple.com atlassian.com atlassian.net booking.com docusign.com
    docusign.net dropbox.com dropboxmail.com ebay.co.uk ebay.com ebay.de facebook.com
    facebookmail.com github.com gitlab.com google.com googlegroups.com instagram.com linkedin.com
    microsoft.com netflix.com office365.com onmicrosoft.com paypal.co.uk paypal.com paypal.de
    shopify.com slack.com spotify.com stripe.com twitter.com uber.com x.com youtube.com zoom.us";

const SENDING_SERVICES: &str = "
    amazonaws.com amazonses.com brevo.com brevosend.com constantcontact.com createsend.com
    exacttarget.com hubspot.com hubspotemail.net klaviyomail.com mailchimp.com mailchimpapp.net
    mailgun.com mailgun.net mailgun.org mailjet.com mandrillapp.com mcdlv.net mcsv.net mktomail.com
    mtasv.net postmarkapp.com rsgsv.net salesforce.com sendgrid.com sendgrid.net sendinblue.com
    sparkpostmail.com zendesk.com";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Protected(BTreeSet<String>);

impl Protected {
    /// The built-in set and `more`, which are in canonical form.
    pub fn new(more: impl IntoIterator<Item = String>) -> Self {
        let mut domains = BTreeSet::from_iter(more);
        for built_in in [MAILBOX_PROVIDERS, LARGE_SENDERS, SENDING_SERVICES] {
            domains.extend(built_in.split_whitespace().map(String::from));
        }
        Self(domains)
    }

    pub fn domains(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// A protected domain that an entry with this key would match whole.
    pub fn first_covered_by(&self, kind: Kind, key: &str) -> Option<&str> {
        if kind.is_domain() {
            let is_named = |domain| key.trim_start_matches('.') == domain;
            return self.domains().find(|&it| is_named(it) || domain_key_covers(key, it));
        }
        let matches_any = |domains: &[&str]| {
            pattern_matches(kind, key, domains.iter().map(|it| format!("{ANY_LOCAL}@{it}")))
        };
        let domains: Vec<_> = self.domains().collect();
        // Each try compiles the pattern, and nearly every pattern passes.
        if !kind.is_pattern() || !matches_any(&domains) {
            return None;
        }
        domains.into_iter().find(|domain| matches_any(&[domain]))
    }

    /// True if the address is at or under a protected domain.
    pub fn covers(&self, address: &Address) -> bool {
        address.domain_and_parents().any(|domain| self.0.contains(domain))
    }
}
