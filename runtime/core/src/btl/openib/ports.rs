//! The RDMA ports that the kernel lists, and the choice of one.
//!
//! It reads only sysfs, so it works in a build without libibverbs, and on a machine with no device
//! it costs one failed system call. Open MPI: `get_port_list` in `btl_openib_component.c`.

use std::fmt::{self, Display};
use std::fs;
use std::path::Path;

use crate::mca::parse;

/// Where the kernel lists RDMA devices of every kind.
pub const SYSFS: &str = "/sys/class/infiniband";

/// One port of an RDMA device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    /// The device's name, such as `mlx5_0`.
    pub device: String,
    /// Which of its ports, from 1.
    pub number: u8,
    /// `active`, `down`, `init` and so on.
    pub state: String,
}

impl Display for Listed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.device, self.number)
    }
}

/// Why no port was chosen.
#[derive(Debug, PartialEq, Eq)]
pub enum NoPort {
    NoDevice,
    /// The user named one that does not exist.
    Unknown(String),
    /// The text names each candidate and its state.
    NotActive(String),
}

/// Every port under `sysfs`, in order of name.
pub fn list(sysfs: &Path) -> Vec<Listed> {
    let names_in = |folder: &Path| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect::<Vec<_>>()
    };
    let mut ports = Vec::new();
    for device in names_in(sysfs) {
        let folder = sysfs.join(&device).join("ports");
        for number in names_in(&folder).iter().filter_map(|name| name.parse::<u8>().ok()) {
            // The file reads "4: ACTIVE".
            let state = fs::read_to_string(folder.join(format!("{number}/state")));
            let state = state.as_deref().unwrap_or("").split_whitespace().last();
            let state = state.unwrap_or("unreadable").to_ascii_lowercase();
            ports.push(Listed { device: device.clone(), number, state });
        }
    }
    ports.sort_by(|a, b| (&a.device, a.number).cmp(&(&b.device, b.number)));
    ports
}

/// The first active port among those `wanted`, each a device or `device:port`, or among all.
pub fn choose<'a>(ports: &'a [Listed], wanted: &[String]) -> Result<&'a Listed, NoPort> {
    if ports.is_empty() {
        return Err(NoPort::NoDevice);
    }
    let mut candidates: Vec<&Listed> = ports.iter().filter(|_| wanted.is_empty()).collect();
    for name in wanted {
        let is_named = |port: &&Listed| port.device == *name || port.to_string() == *name;
        if !ports.iter().any(|port| is_named(&port)) {
            let known: Vec<String> = ports.iter().map(Listed::to_string).collect();
            return Err(NoPort::Unknown(parse::unknown_name(name, known.iter().map(|s| &**s))));
        }
        candidates.extend(ports.iter().filter(is_named));
    }
    candidates.iter().copied().find(|port| port.state == "active").ok_or_else(|| {
        let states = candidates.iter().map(|port| format!("port {port} is {}", port.state));
        NoPort::NotActive(states.collect::<Vec<_>>().join(", "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(wanted: &[&str]) -> Result<String, NoPort> {
        let sysfs = tempfile::tempdir().unwrap();
        for (port, state) in [
            ("mlx5_1/ports/1", "4: ACTIVE\n"),
            ("mlx5_0/ports/2", "4: ACTIVE\n"),
            ("mlx5_0/ports/1", "1: DOWN\n"),
        ] {
            fs::create_dir_all(sysfs.path().join(port)).unwrap();
            fs::write(sysfs.path().join(port).join("state"), state).unwrap();
        }
        let wanted: Vec<String> = wanted.iter().map(|&name| name.into()).collect();
        choose(&list(sysfs.path()), &wanted).map(Listed::to_string)
    }

    #[test]
    fn the_first_active_port_that_is_wanted_is_chosen() {
        assert_eq!(chosen(&[]).unwrap(), "mlx5_0:2");
        assert_eq!(chosen(&["mlx5_1"]).unwrap(), "mlx5_1:1");
        assert_eq!(chosen(&["mlx5_0:1", "mlx5_1:1", "mlx5_0"]).unwrap(), "mlx5_1:1");
    }

    #[test]
    fn a_port_that_is_down_or_unknown_is_named() {
        assert_eq!(chosen(&["mlx5_0:1"]), Err(NoPort::NotActive("port mlx5_0:1 is down".into())));
        for unknown in ["mlx4_0", "mlx5_1:2"] {
            let Err(NoPort::Unknown(why)) = chosen(&[unknown]) else { panic!("{unknown} exists") };
            assert!(why.contains(unknown) && why.contains("mlx5_0:1, mlx5_0:2, mlx5_1:1"), "{why}");
        }
        assert_eq!(choose(&list(Path::new("/no/such/folder")), &[]), Err(NoPort::NoDevice));
    }
}
