//! The choice of interface, on made-up hosts. Nothing here opens a socket.

use super::super::address::{Address, slow_link_notice};
use super::super::interfaces::{Interface, allowed, patterns};
use crate::btl::conformance::params;

fn interface(name: &str, subnet: &str, megabits: u32) -> Interface {
    let megabits = (megabits > 0).then_some(megabits);
    Interface { name: name.into(), subnet: subnet.parse().unwrap(), megabits }
}

/// A cluster node with a management network, InfiniBand and Docker.
fn node(number: u8) -> Vec<Interface> {
    vec![
        interface("lo", "127.0.0.1/8", 0),
        interface("docker0", "172.17.0.1/16", 100_000),
        interface("eth0", &format!("192.0.2.{number}/24"), 100),
        interface("ib0", &format!("198.51.100.{number}/24"), 56_000),
    ]
}

fn address(stack: u64, interfaces: &[Interface]) -> Address {
    Address::new(1024, 7, stack, interfaces)
}

fn candidates(from: &Address, to: &Address) -> Vec<String> {
    from.candidates(to).iter().map(ToString::to_string).collect()
}

fn names_allowed_by(settings: &[(&str, &str)]) -> Result<String, String> {
    let allowed = allowed(&node(1), &params(settings), "n1").map_err(|error| error.to_string())?;
    Ok(Vec::from_iter(allowed.into_iter().map(|interface| interface.name)).join(" "))
}

#[test]
fn the_fastest_shared_network_comes_first_and_a_shared_address_never() {
    let here = address(1, &node(1));
    assert_eq!(candidates(&here, &address(2, &node(2))), ["198.51.100.2", "192.0.2.2"]);
    assert_eq!(candidates(&here, &address(1, &node(1))), ["127.0.0.1"]);

    let mut other = node(2);
    other[1] = interface("docker0", "172.17.0.2/16", 100_000);
    other[3] = interface("ib0", "203.0.113.2/24", 56_000);
    assert_eq!(candidates(&here, &address(2, &other)), ["192.0.2.2", "203.0.113.2", "172.17.0.2"]);
}

#[test]
fn both_ends_agree_on_whether_they_reach_each_other() {
    let (full, only_docker) = (address(1, &node(1)), address(2, &node(2)[..2]));
    assert!(full.check_reach(&only_docker).unwrap_err().contains("172.17.0.1/16 there"));
    assert!(only_docker.check_reach(&full).is_err());
    assert!(address(1, &[]).check_reach(&full).is_ok());
}

#[test]
fn the_longest_address_is_short_and_reads_back() {
    let many = vec![interface("eth0", "203.113.113.113/24", 800_000); 40];
    let longest = Address::new(u16::MAX, u128::MAX, u64::MAX, &many);
    assert!(longest.to_string().len() <= 290);
    assert_eq!(Address::parse(&longest.to_string()), Some(longest));
}

#[test]
fn interfaces_are_chosen_by_name_or_subnet() {
    let include = |list| names_allowed_by(&[("btl_tcp_if_include", list)]);
    assert_eq!(include("ib0, 192.0.2.0/24,"), Ok("eth0 ib0".into()));
    assert_eq!(include("0.0.0.0/0"), names_allowed_by(&[]));
    let exclude = [("btl_tcp_if_exclude", "docker,127.0.0.1/8,sppp")];
    assert_eq!(names_allowed_by(&exclude), Ok("eth0 ib0".into()));

    assert!(include("ib").unwrap_err().contains(r#"on n1, "ib" is not known; did you mean "ib0""#));
    assert!(include("10.0.0.0/8").unwrap_err().contains("eth0 (192.0.2.1, 100 Mbit/s)"));
    let both = names_allowed_by(&[("btl_tcp_if_include", "ib0"), exclude[0]]);
    assert!(both.unwrap_err().contains("keep only one"));
    for wrong in ["10.0.0.1", "10.0.0.0/33", "fd00::/64", "eth0 ib0", "^eth0"] {
        assert!(patterns(wrong).unwrap_err().contains(wrong));
    }
}

#[test]
fn a_far_slower_link_gets_a_notice() {
    let all = node(1);
    let notice = slow_link_notice(&all[2], &all).unwrap();
    assert!(notice.contains("eth0 at 100 Mbit/s, although ib0 is up at 56000"), "{notice}");
    assert_eq!(slow_link_notice(&all[3], &all), None);
    assert_eq!(slow_link_notice(&all[2], &all[..3]), None, "a bridge's speed means nothing");
}
