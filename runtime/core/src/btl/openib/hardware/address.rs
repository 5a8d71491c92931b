//! A port's address: its LID on InfiniBand, and its GID on RoCE, which has no LIDs.

use std::fmt::{self, Display};
use std::net::Ipv6Addr;

use ibverbs::{Gid, GidEntry};
use ibverbs_sys as sys;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub is_roce: bool,
    pub lid: u16,
    /// A GID is written like an IPv6 address, and on RoCE it is one.
    pub gid: Ipv6Addr,
    pub mtu: sys::ibv_mtu,
    /// The queue pair that takes datagrams.
    pub datagram_qp: u32,
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        let ["hardware", link, lid, gid, mtu, qp] = text.split(',').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self {
            is_roce: link == "RoCE",
            lid: lid.parse().ok()?,
            gid: gid.parse().ok()?,
            mtu: mtu.parse().ok()?,
            datagram_qp: qp.parse().ok()?,
        })
    }

    pub fn link_layer(&self) -> &'static str {
        if self.is_roce { "RoCE" } else { "InfiniBand" }
    }

    /// Says why no packet from this port can arrive at `other`, if the addresses show it.
    pub fn check_path(&self, other: &Self) -> Result<(), String> {
        let subnet = |port: &Self| Gid::from(port.raw_gid()).subnet_prefix();
        if self.is_roce != other.is_roce {
            Err(format!("this port is {} and the peer's {}", self.link_layer(), other.link_layer()))
        } else if !self.is_roce && subnet(self) != subnet(other) {
            Err(format!("the ports are on subnets {:#x} and {:#x}", subnet(self), subnet(other)))
        } else {
            Ok(())
        }
    }

    // ANCHOR: route
    /// How packets get to this address from the local port `port_num`.
    pub fn route(&self, port_num: u8, source_gid_index: u8) -> sys::ibv_ah_attr {
        let mut route = sys::ibv_ah_attr { dlid: self.lid, port_num, ..Default::default() };
        if self.is_roce {
            route.is_global = 1;
            route.grh.dgid = self.raw_gid();
            route.grh.sgid_index = source_gid_index;
            route.grh.hop_limit = 64;
        }
        route
    }
    // ANCHOR_END: route

    fn raw_gid(&self) -> sys::ibv_gid {
        sys::ibv_gid { raw: self.gid.octets() }
    }
}

impl Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { lid, gid, mtu, datagram_qp, .. } = self;
        write!(formatter, "hardware,{},{lid},{gid},{mtu},{datagram_qp}", self.link_layer())
    }
}

pub fn as_ipv6(gid: Gid) -> Ipv6Addr {
    Ipv6Addr::from(u128::from(gid.subnet_prefix()) << 64 | u128::from(gid.interface_id()))
}

/// The GID to use if the user names none: IPv4 before others, RoCE v2 before v1, then the first.
pub fn best_gid(table: &[GidEntry]) -> Option<&GidEntry> {
    table.iter().min_by_key(|entry| {
        let is_ipv4 = as_ipv6(entry.gid).to_ipv4_mapped().is_some();
        (!is_ipv4, entry.gid_type != sys::IBV_GID_TYPE_ROCE_V2, entry.gid_index)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(text: &str) -> Address {
        Address::parse(text).inspect(|address| assert_eq!(address.to_string(), text)).unwrap()
    }

    #[test]
    fn infiniband_is_routed_by_lid_and_roce_by_gid() {
        let infiniband = address("hardware,InfiniBand,7,fe80::2:c903:0:1,4,72");
        let route = infiniband.route(2, 0);
        assert_eq!((route.dlid, route.port_num, route.is_global), (7, 2, 0));
        let roce = address("hardware,RoCE,0,::ffff:10.0.0.1,5,17");
        let route = roce.route(1, 3);
        assert_eq!((route.is_global, route.grh.sgid_index), (1, 3));
        assert_eq!(as_ipv6(route.grh.dgid.into()), roce.gid);

        let [neighbour, stranger] =
            ["fe80::9", "fec0::9"].map(|gid| Address { gid: gid.parse().unwrap(), ..infiniband });
        assert_eq!(infiniband.check_path(&neighbour), Ok(()));
        assert!(infiniband.check_path(&stranger).unwrap_err().contains("subnets"));
        assert!(infiniband.check_path(&roce).unwrap_err().contains("RoCE"));
    }

    #[test]
    fn the_ipv4_gid_of_roce_v2_is_preferred() {
        let table =
            [("fe80::1", 1), ("fe80::1", 2), ("::ffff:10.0.0.1", 1), ("::ffff:10.0.0.1", 2)];
        let entries = (0..).zip(table).map(|(gid_index, (gid, gid_type))| {
            let gid = sys::ibv_gid { raw: gid.parse::<Ipv6Addr>().unwrap().octets() };
            GidEntry::from(sys::ibv_gid_entry { gid, gid_index, gid_type, ..Default::default() })
        });
        assert_eq!(best_gid(&entries.collect::<Vec<_>>()).unwrap().gid_index, 3);
    }
}
