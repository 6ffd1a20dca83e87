//! What pods find on the network: a name server, and a proxy that leads to this namespace's
//! loopback, where the fake vCenter listens.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream, UdpSocket};
use std::thread;

use anyhow::{Context, Result};

/// The node's address, which is also that of the Service `kubernetes`.
pub const NODE: Ipv4Addr = Ipv4Addr::new(10, 96, 0, 1);
/// The proxy, by a name that a static binary has to look up.
pub const PROXY: &str = "http://proxy.e2e.test:3128";

/// Another name of the API server, under which it plays a guest cluster.
pub const GUEST: &str = "guest.e2e.test";

/// The name in the fake vCenter's certificate. Only the proxy leads to its port.
pub const VCENTER: &str = "vcenter.test";

/// Starts both servers. They run until this process ends.
pub fn serve() -> Result<()> {
    let names = UdpSocket::bind((NODE, 53))?;
    thread::spawn(move || {
        let mut query = [0; 512];
        while let Ok((length, asker)) = names.recv_from(&mut query) {
            if let Some(answer) = answer(&query[..length]) {
                let _ = names.send_to(&answer, asker);
            }
        }
    });
    let proxy = TcpListener::bind((NODE, 3128))?;
    thread::spawn(move || {
        for client in proxy.incoming().flatten() {
            thread::spawn(|| tunnel(client));
        }
    });
    Ok(())
}

/// Says that every name has the node's address, and no record of another type.
fn answer(query: &[u8]) -> Option<Vec<u8>> {
    const HEADER: usize = 12;
    let name_end = HEADER + query.get(HEADER..)?.iter().position(|byte| *byte == 0)? + 1;
    let mut answer = query.get(..name_end + 4)?.to_vec();
    let wants_address = answer[name_end..name_end + 2] == [0, 1];
    answer[2..HEADER].copy_from_slice(&[0x81, 0x80, 0, 1, 0, wants_address.into(), 0, 0, 0, 0]);
    if wants_address {
        // The question's name, type A, class IN, a minute to live, and four bytes.
        answer.extend([0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4].into_iter().chain(NODE.octets()));
    }
    Some(answer)
}

fn tunnel(mut client: TcpStream) -> Result<()> {
    let mut from_client = BufReader::new(client.try_clone()?);
    let head = from_client.by_ref().lines().map_while(Result::ok).take_while(|l| !l.is_empty());
    let head: Vec<_> = head.collect();
    let target = head.first().and_then(|line| line.strip_prefix(&format!("CONNECT {VCENTER}:")));
    let port = target.and_then(|rest| rest.split(' ').next()).context("not for vCenter")?;
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port.parse()?))?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let mut to_server = server.try_clone()?;
    thread::spawn(move || {
        let _ = std::io::copy(&mut from_client, &mut to_server);
        to_server.shutdown(Shutdown::Write)
    });
    std::io::copy(&mut server, &mut client)?;
    Ok(client.shutdown(Shutdown::Write)?)
}
