//! This host's network interfaces: which there are, how fast they are, and which the user allows.
//!
//! Only IPv4 is used. Open MPI: `opal/mca/if` and `btl_tcp_component.c`.

use std::fmt;
use std::io;
use std::net::Ipv4Addr;
use std::os::fd::AsRawFd;
use std::str::FromStr;

use if_addrs::IfAddr;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType};

use super::params::{IF_EXCLUDE, IF_INCLUDE};
use crate::mca::{Params, parse};
use crate::{Error, Result};

/// How the names of the bridges start that containers and virtual machines hang on.
const BRIDGES: &[&str] = &["docker", "br-", "virbr", "lxcbr", "lxdbr", "podman", "cni", "vboxnet"];

/// An address, and how many of its leading bits its neighbours share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subnet {
    pub ip: Ipv4Addr,
    pub prefix: u8,
}

impl Subnet {
    pub fn contains(self, other: Ipv4Addr) -> bool {
        (self.ip.to_bits() ^ other.to_bits()).leading_zeros() >= self.prefix.into()
    }
}

impl FromStr for Subnet {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match text.split_once('/').map(|(ip, prefix)| (ip.parse(), prefix.parse())) {
            Some((Ok(ip), Ok(prefix @ 0..=32))) => Ok(Self { ip, prefix }),
            _ => Err(()),
        }
    }
}

impl fmt::Display for Subnet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.ip, self.prefix)
    }
}

/// One address of an interface that is up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface {
    /// Its name, such as `eth0`.
    pub name: String,
    /// The address, and which others it reaches directly.
    pub subnet: Subnet,
    /// Its speed in Mbit/s, if its driver tells.
    pub megabits: Option<u32>,
}

impl Interface {
    /// Whether its name says that it probably leads to no other host, however fast it claims to be.
    pub fn looks_internal(&self) -> bool {
        self.subnet.ip.is_loopback() || BRIDGES.iter().any(|start| self.name.starts_with(start))
    }
}

impl fmt::Display for Interface {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({}", self.name, self.subnet.ip)?;
        match self.megabits {
            Some(speed @ 1000..) => write!(formatter, ", {} Gbit/s)", f64::from(speed) / 1e3),
            Some(speed) => write!(formatter, ", {speed} Mbit/s)"),
            None => write!(formatter, ")"),
        }
    }
}

/// Every interface that is up and has an IPv4 address.
pub fn discover() -> io::Result<Vec<Interface>> {
    let describe = |found: if_addrs::Interface| match found.addr {
        IfAddr::V4(ref address) if found.is_oper_up() => Some(Interface {
            subnet: Subnet { ip: address.ip, prefix: address.prefixlen },
            megabits: speed_of(&found.name),
            name: found.name,
        }),
        _ => None,
    };
    Ok(if_addrs::get_if_addrs()?.into_iter().filter_map(describe).collect())
}

/// Asks the driver, as `ethtool` does. `/sys/class/net` may show another network namespace.
fn speed_of(name: &str) -> Option<u32> {
    // `struct ethtool_cmd` in 16-bit halves: the command first, the speed at 6 and 14.
    const ETHTOOL_GSET: u32 = 1;
    let mut settings = [0u32; 11];
    settings[0] = ETHTOOL_GSET;
    let socket =
        net::socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None)
            .ok()?;
    // SAFETY: zeros are a valid request, and this command writes only the 44 bytes of `settings`.
    let status = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name.iter_mut().zip(name.bytes()).for_each(|(to, byte)| *to = byte as _);
        request.ifr_ifru.ifru_data = settings.as_mut_ptr().cast();
        libc::ioctl(socket.as_raw_fd(), libc::SIOCETHTOOL as _, &raw mut request)
    };
    let halves: [u16; 22] = bytemuck::cast(settings);
    let speed = u32::from(halves[14]) << 16 | u32::from(halves[6]);
    (status == 0 && speed != 0 && speed != u32::MAX).then_some(speed)
}

/// An item of `btl_tcp_if_include` or `btl_tcp_if_exclude`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pattern {
    Name(String),
    Subnet(Subnet),
}

pub fn patterns(list: &str) -> Result<Vec<Pattern>, String> {
    let pattern = |item: &str| match item.parse() {
        Ok(subnet) => Ok(Pattern::Subnet(subnet)),
        Err(()) if item.starts_with(char::is_alphabetic) && !item.contains(['/', ' ']) => {
            Ok(Pattern::Name(item.to_owned()))
        }
        Err(()) => Err(format!(
            "{item:?} is neither a name such as eth0 nor an IPv4 subnet such as 10.1.0.0/16"
        )),
    };
    list.split(',').map(str::trim).filter(|item| !item.is_empty()).map(pattern).collect()
}

/// Those of `all` that the parameters allow on `node`.
pub fn allowed(all: &[Interface], params: &Params, node: &str) -> Result<Vec<Interface>> {
    let (include, exclude) = (params.get(&IF_INCLUDE), params.get(&IF_EXCLUDE));
    let wrong = |why| Err(Error::Parameter(format!("{}: {why}", params.setting(&IF_INCLUDE))));
    if !include.is_empty() && !exclude.is_empty() {
        return wrong(format!("{} is set as well; keep only one", params.setting(&IF_EXCLUDE)));
    }
    let names = || all.iter().map(|interface| interface.name.as_str());
    for pattern in &include {
        if let Pattern::Name(name) = pattern
            && !names().any(|known| known == name)
        {
            let unknown = parse::unknown_name(name, names());
            return wrong(format!("among the interfaces that are up on {node}, {unknown}"));
        }
    }
    let is_allowed = |interface: &&Interface| {
        let matches = |pattern: &Pattern, whole_name: bool| match pattern {
            Pattern::Name(name) if whole_name => interface.name == *name,
            Pattern::Name(start) => interface.name.starts_with(start),
            Pattern::Subnet(subnet) => subnet.contains(interface.subnet.ip),
        };
        (include.is_empty() || include.iter().any(|pattern| matches(pattern, true)))
            && !exclude.iter().any(|pattern| matches(pattern, false))
    };
    let allowed: Vec<Interface> = all.iter().filter(is_allowed).cloned().collect();
    if allowed.is_empty() && !include.is_empty() {
        let all: Vec<String> = all.iter().map(Interface::to_string).collect();
        return wrong(format!("{node} has no address there; it has {}", all.join(", ")));
    }
    Ok(allowed)
}
