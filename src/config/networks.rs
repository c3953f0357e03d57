//! A set of IP networks.

use std::net::IpAddr;

use ipnet::IpNet;

/// Sorted and without overlaps, so that a look-up is a binary search.
#[derive(Debug)]
pub struct Networks(Vec<IpNet>);

impl Networks {
    pub fn new(networks: Vec<IpNet>) -> Self {
        let mut networks = IpNet::aggregate(&networks);
        networks.sort_unstable_by_key(IpNet::network);
        Self(networks)
    }

    /// False for text that is not an IP address.
    pub fn contains(&self, client: &str) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let Ok(client) = client.parse::<IpAddr>() else { return false };
        let client = client.to_canonical();
        let after = self.0.partition_point(|network| network.network() <= client);
        self.0[..after].last().is_some_and(|network| network.contains(&client))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_and_unaligned_networks_of_both_families_are_found() {
        let networks = ["10.1.0.0/16", "2001:db8::/32", "10.0.0.0/8", "192.0.2.9/24", "::1/128"];
        let networks = Networks::new(networks.map(|text| text.parse().unwrap()).into());
        for client in ["10.2.0.0", "192.0.2.1", "::ffff:10.1.2.3", "2001:db8::5", "::1"] {
            assert!(networks.contains(client), "{client}");
        }
        for client in ["9.255.255.255", "11.0.0.0", "192.0.3.0", "2001:db9::", "::2", "unknown"] {
            assert!(!networks.contains(client), "{client}");
        }
    }
}
