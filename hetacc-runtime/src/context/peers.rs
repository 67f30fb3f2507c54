//! The links for peer-to-peer copies between devices. Where there is none, a copy is staged through the host.
//!
//! Invariant: a link is used only after a trial has come through it intact.

use super::transfer::{Link, Trial};
use super::{Context, Stream};
use crate::backend::Failure;
use crate::settings;
use crate::support::sync::Lock;

#[derive(Default)]
pub(super) struct Peers {
    /// The devices that it has asked for a link, each with that link if it works.
    links: Lock<Vec<(&'static Context, Option<Link>)>>,
    exchange: Lock<Option<&'static Stream>>,
}

/// The rank of the link over which it copies straight from `source`. Lower is better.
pub(crate) fn link_from(device: &'static Context, source: &'static Context) -> Option<u32> {
    link(device, source).map(|link| link.rank)
}

pub(super) fn link(device: &'static Context, source: &'static Context) -> Option<Link> {
    let mut links = device.peers.links.lock();
    let known = links.iter().find(|(other, _)| other.is(source));
    known.map(|link| link.1).unwrap_or_else(|| {
        let is_allowed = settings::switch("HETACC_PEER_ACCESS") != Some(false);
        let link = is_allowed.then(|| open_link(device, source)).flatten();
        links.push((source, link));
        link
    })
}

/// A driver may offer a link that drops what is sent over it, as behind some IOMMUs.
fn open_link(device: &'static Context, source: &'static Context) -> Option<Link> {
    // Opening the way back changes this side's memory, so that comes before the trial.
    source.backend.link_from(device.backend);
    let link = Link::open(device, source)?;
    receives_intact(device, source, link).ok()?.then_some(link)
}

fn receives_intact(
    device: &'static Context,
    source: &'static Context,
    link: Link,
) -> Result<bool, Failure> {
    let sent: [u8; 256] = std::array::from_fn(|at| at as u8);
    let mut received = [0; 256];
    let mut from = Trial::new(source, sent.len())?;
    let mut to = Trial::new(device, sent.len())?;
    from.write(&sent)?;
    to.clear()?;
    to.copy_from(&from, Some(link))?;
    to.read(&mut received)?;
    Ok(received == sent)
}

/// The stream of its copies from and to other devices, so that they overlap its kernels.
pub(crate) fn exchange_stream(device: &'static Context) -> Result<&'static Stream, Failure> {
    let mut exchange = device.peers.exchange.lock();
    match *exchange {
        Some(stream) => Ok(stream),
        None => Ok(exchange.insert(device.new_stream()?)),
    }
}
