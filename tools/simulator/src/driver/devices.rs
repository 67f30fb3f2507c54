//! The devices, each with its one context.

use super::handles::{Code, Context, Error, Pool};
use super::settings::Settings;
use crate::Fault;
use crate::fault::fail;

/// The most stack that a thread can have.
const MOST_STACK_BYTES: usize = 512 << 10;

pub(super) struct Device {
    group: usize,
    is_retained: bool,
    pub(super) free_bytes: usize,
    pub(super) stack_bytes: usize,
    /// The devices that it has been given access to.
    pub(super) peers: Vec<usize>,
}

/// All of them.
pub struct Devices {
    pub(super) all: Vec<Device>,
    bytes_each: usize,
}

impl Devices {
    pub(super) fn new(settings: &Settings) -> Devices {
        let device = |&group| Device {
            group,
            is_retained: false,
            free_bytes: settings.bytes,
            stack_bytes: 1024,
            peers: Vec::new(),
        };
        Devices {
            all: settings.groups.iter().map(device).collect(),
            bytes_each: settings.bytes,
        }
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.all.len()
    }

    /// The index of the one with this number.
    pub fn numbered(&self, number: i32) -> Result<usize, Code> {
        let index = usize::try_from(number).ok();
        index
            .filter(|&it| it < self.count())
            .ok_or(Code::InvalidDevice)
    }

    /// `cuDevicePrimaryCtxRetain`
    pub fn retain(&mut self, number: i32) -> Result<Context, Code> {
        let index = self.numbered(number)?;
        self.all[index].is_retained = true;
        Ok(Context::new(index))
    }

    /// The index of a context's device.
    pub fn of(&self, context: Context) -> Result<usize, Fault> {
        let index = context.index(self.count())?;
        if !self.all[index].is_retained {
            fail!(Misuse, "the context of device {index} was never retained");
        }
        Ok(index)
    }

    /// `cuMemPoolCreate`
    pub fn pool(&self, number: i32) -> Result<Pool, Code> {
        self.numbered(number).map(Pool::new)
    }

    /// The index of a pool's device.
    pub fn of_pool(&self, pool: Pool) -> Result<usize, Fault> {
        pool.index(self.count())
    }

    /// `cuDeviceCanAccessPeer`
    pub fn are_peers(&self, first: usize, second: usize) -> bool {
        first != second && self.all[first].group == self.all[second].group
    }

    /// `cuCtxEnablePeerAccess`
    pub fn enable_peer(&mut self, current: Context, peer: Context) -> Result<(), Error> {
        let device = self.of(current)?;
        let peer = self.of(peer)?;
        if !self.are_peers(device, peer) {
            return Err(Code::PeerAccessUnsupported.into());
        }
        if self.all[device].peers.contains(&peer) {
            return Err(Code::PeerAccessAlreadyEnabled.into());
        }
        self.all[device].peers.push(peer);
        Ok(())
    }

    /// `cuMemGetInfo`: what is free, and all that there is.
    pub fn memory(&self, current: Context) -> Result<[usize; 2], Fault> {
        Ok([self.all[self.of(current)?].free_bytes, self.bytes_each])
    }

    /// `cuCtxGetLimit`, for the stack.
    pub fn stack_bytes(&self, current: Context) -> Result<usize, Fault> {
        Ok(self.all[self.of(current)?].stack_bytes)
    }

    /// `cuCtxSetLimit`, for the stack.
    pub fn set_stack_bytes(&mut self, current: Context, bytes: usize) -> Result<(), Error> {
        let device = self.of(current)?;
        if bytes > MOST_STACK_BYTES {
            return Err(Code::InvalidValue.into());
        }
        self.all[device].stack_bytes = bytes;
        Ok(())
    }
}
