//! Telling a cut link from a peer that is only busy.
//!
//! Invariant: only the silence of the other host's *kernel* counts. It answers for a rank that
//! computes or is stopped, even when that rank's socket is full. Open MPI leaves this to TCP's
//! defaults, so an idle connection waits for ever.

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use rustix::net::sockopt;

use super::socket::Socket;

/// How often to look at a connection that has bytes under way.
pub const CHECK_EVERY: Duration = Duration::from_millis(500);

/// From `linux/tcp.h`, since Linux 6.15.
const TCP_RTO_MAX_MS: libc::c_int = 44;

/// Makes the kernel probe an idle connection, and fail it after about `timeout` of silence.
pub fn probe_when_idle(socket: &Socket, timeout: Duration) -> io::Result<()> {
    let interval = Duration::from_secs((timeout.as_secs() / 6).max(1));
    let probes = timeout.as_secs().div_ceil(interval.as_secs()) - 1;
    sockopt::set_tcp_keepidle(socket, interval)?;
    sockopt::set_tcp_keepintvl(socket, interval)?;
    sockopt::set_tcp_keepcnt(socket, probes as u32)?;
    sockopt::set_socket_keepalive(socket, true)?;

    // The kernel asks a full receiver ever more rarely whether it has room, in the end every two
    // minutes. Where this option is unknown, a cut in that state is noticed that much later.
    let pause = (timeout.as_millis() as libc::c_int / 4).clamp(1_000, 120_000);
    let (fd, value, size) = (raw(socket), (&raw const pause).cast(), size_of_val(&pause) as _);
    // SAFETY: the option's value is an int, and lives through the call.
    unsafe { libc::setsockopt(fd, libc::IPPROTO_TCP, TCP_RTO_MAX_MS, value, size) };
    Ok(())
}

/// Makes the kernel fail the connection if what it sends waits for this long. `None` undoes it.
///
/// This suits the handshake only: later it would also fail a connection whose receiver is full.
pub fn give_up_after(socket: &Socket, patience: Option<Duration>) -> io::Result<()> {
    Ok(sockopt::set_tcp_user_timeout(socket, patience.unwrap_or_default().as_millis() as u32)?)
}

/// How many of the bytes written have not been acknowledged by the other host.
pub fn bytes_under_way(socket: &Socket) -> usize {
    let mut bytes: libc::c_int = 0;
    // SAFETY: this request writes one int.
    unsafe { libc::ioctl(raw(socket), libc::TIOCOUTQ, &raw mut bytes) };
    bytes as usize
}

// ANCHOR: cut
/// Whether the kernel has tried again and again, and heard nothing at all for `timeout`.
///
/// Keepalive probes stop while there are bytes under way, so this covers those times.
pub fn is_cut(socket: &Socket, timeout: Duration) -> bool {
    let info = tcp_info(socket);
    let unanswered = info.tcpi_retransmits.max(info.tcpi_probes);
    let silence = info.tcpi_last_ack_recv.min(info.tcpi_last_data_recv);
    unanswered >= 2 && Duration::from_millis(silence.into()) >= timeout
}
// ANCHOR_END: cut

/// The kernel's own account of a connection, or zeros if it gives none.
fn tcp_info(socket: &Socket) -> libc::tcp_info {
    // SAFETY: the structure is all integers, and the kernel writes at most `size` bytes of it.
    unsafe {
        let mut info: libc::tcp_info = std::mem::zeroed();
        let (value, mut size) = ((&raw mut info).cast(), size_of_val(&info) as libc::socklen_t);
        libc::getsockopt(raw(socket), libc::IPPROTO_TCP, libc::TCP_INFO, value, &raw mut size);
        info
    }
}

fn raw(socket: &Socket) -> libc::c_int {
    socket.as_fd().as_raw_fd()
}
