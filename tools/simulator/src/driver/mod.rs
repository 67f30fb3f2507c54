//! The driver, in safe Rust: its objects, and the rules for using them.

mod clock;
mod devices;
mod graphs;
mod handles;
mod queues;
mod settings;
mod streams;
mod work;

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use crate::Fault;
use crate::execute::{Launch, Shape};
use crate::fault::fail;
use crate::memory::{Allocation, Origin, Region, Stamp};
use crate::program::Program;
pub use devices::Devices;
pub use graphs::{Graphs, KernelLaunch};
pub use handles::{Code, Context, Error, Event, Function, Graph, Module, Node, Pool, Stream};
pub use settings::Settings;
pub use streams::Streams;
use work::Work;

/// What NVIDIA promises of an allocation's address.
const ALIGNMENT: usize = 256;
const MOST_THREADS: usize = 1024;

/// A machine with simulated GPUs. A method that takes a `device` means that of the current context.
pub struct Driver {
    /// Its devices.
    pub devices: Devices,
    /// Their streams.
    pub streams: Streams,
    /// Their graphs.
    pub graphs: Graphs,
    /// Each with its device.
    modules: Vec<(Arc<Program>, usize)>,
    /// Each one's module, and its place in that.
    kernels: Vec<(usize, usize)>,
    /// The allocations that the program may still free.
    live: HashSet<u64>,
}

impl Driver {
    /// One on which nothing has happened.
    pub fn new(settings: &Settings) -> Driver {
        Driver {
            devices: Devices::new(settings),
            streams: Streams::new(settings.seed),
            graphs: Graphs::default(),
            modules: Vec::new(),
            kernels: Vec::new(),
            live: HashSet::new(),
        }
    }

    /// `cuModuleLoadData`
    pub fn load(&mut self, device: usize, ptx: &str) -> Result<Module, Fault> {
        let program = Program::load(ptx, &mut self.streams.machine.memory, device)?;
        self.modules.push((Arc::new(program), device));
        Ok(Module::new(self.modules.len() - 1))
    }

    /// `cuModuleGetFunction`
    pub fn function(&mut self, module: Module, name: &str) -> Result<Function, Error> {
        let module = module.index(self.modules.len())?;
        let mut functions = self.modules[module].0.functions.iter();
        let entry = functions.position(|function| function.is_entry && function.name == name);
        self.kernels.push((module, entry.ok_or(Code::NotFound)?));
        Ok(Function::new(self.kernels.len() - 1))
    }

    /// A kernel's program, its place in that, and its device.
    fn kernel(&self, function: Function) -> Result<(&Arc<Program>, usize, usize), Fault> {
        let (module, entry) = self.kernels[function.index(self.kernels.len())?];
        let (program, device) = &self.modules[module];
        Ok((program, entry, *device))
    }

    /// The local memory that a thread of the kernel needs, unless it recurses.
    pub fn local_bytes(&self, function: Function) -> Result<usize, Fault> {
        Ok(self.kernel(function)?.0.stack_bytes())
    }

    /// `argument` fills in the bytes of the parameter with that number.
    pub fn prepare(
        &self,
        function: Function,
        shape: Shape,
        mut argument: impl FnMut(usize, &mut [u8]),
    ) -> Result<KernelLaunch, Fault> {
        let (program, entry, _) = self.kernel(function)?;
        let kernel = &program.functions[entry];
        let mut parameters = vec![0; kernel.parameters.last().map_or(0, |last| last.end)];
        for (number, bytes) in kernel.parameters.iter().enumerate() {
            argument(number, &mut parameters[bytes.clone()]);
        }
        Ok(KernelLaunch {
            function,
            shape,
            parameters,
        })
    }

    /// `cuLaunchKernel`
    pub fn launch(
        &mut self,
        device: usize,
        stream: Stream,
        launch: KernelLaunch,
    ) -> Result<(), Fault> {
        let KernelLaunch {
            function,
            shape,
            parameters,
        } = launch;
        let (program, entry, owner) = self.kernel(function)?;
        let queued_on = self.streams.device(stream)?;
        if [owner, queued_on] != [device; 2] {
            fail!(
                Misuse,
                "a kernel of device {owner} is launched in a stream of device {queued_on}, with device {device} current"
            );
        }
        let kernel = &program.functions[entry];
        let most = kernel.most_threads.unwrap_or(MOST_THREADS);
        if shape.block_count() == 0 || !(1..=most).contains(&(shape.thread_count() as usize)) {
            fail!(
                Misuse,
                "a kernel for at most {most} threads in a block is launched with {shape:?}"
            );
        }
        if shape.block_count() > Stamp::THREADS >> shape.block_bits() {
            fail!(Unknown, "a launch of more than {} threads", Stamp::THREADS);
        }
        let state = &self.devices.all[device];
        let launch = Launch {
            entry,
            shape,
            parameters: Region::defined(parameters),
            stack_bytes: program.stack_bytes().max(state.stack_bytes),
            device,
            peers: state.peers.clone(),
        };
        self.streams
            .push(stream, Work::Launch(Arc::clone(program), launch))
    }

    fn insert(&mut self, bytes: usize, device: usize, origin: Origin) -> Result<u64, Code> {
        if bytes == 0 {
            return Err(Code::InvalidValue);
        }
        let free = &mut self.devices.all[device].free_bytes;
        *free = free.checked_sub(bytes).ok_or(Code::OutOfMemory)?;
        let memory = &mut self.streams.machine.memory;
        let base = memory.reserve(bytes, ALIGNMENT);
        memory.insert(Allocation::new(base, origin, Region::fresh(bytes)));
        self.live.insert(base);
        Ok(base)
    }

    /// `cuMemAlloc`
    pub fn allocate(&mut self, device: usize, bytes: usize) -> Result<u64, Code> {
        self.insert(bytes, device, Origin::Allocated(device))
    }

    /// `cuMemAllocFromPoolAsync`
    pub fn allocate_in(&mut self, bytes: usize, pool: Pool, stream: Stream) -> Result<u64, Error> {
        let device = self.devices.of_pool(pool)?;
        let base = self.insert(bytes, device, Origin::Pooled(device))?;
        self.streams.push(stream, Work::Allocate(base))?;
        Ok(base)
    }

    /// Gives an allocation's bytes back to its device, and says which that is.
    fn release(&mut self, base: u64) -> Result<usize, Fault> {
        let allocation = self.streams.machine.memory.starting_at(base);
        let found = allocation.and_then(|it| Some((it.origin.device()?, it.region.len())));
        let Some((device, bytes)) = found.filter(|_| self.live.remove(&base)) else {
            fail!(
                Misuse,
                "{base:#x} is freed, but is no allocation, or has been freed before"
            );
        };
        self.devices.all[device].free_bytes += bytes;
        Ok(device)
    }

    /// `cuMemFree`. It need not wait, so work that still uses the memory is at fault.
    pub fn free(&mut self, base: u64) -> Result<(), Fault> {
        self.release(base)?;
        self.streams.machine.remove(base);
        Ok(())
    }

    /// `cuMemFreeAsync`
    pub fn free_in(&mut self, base: u64, stream: Stream) -> Result<(), Fault> {
        self.release(base)?;
        self.streams.push(stream, Work::Free(base))
    }

    /// `cuMemHostRegister`
    ///
    /// # Safety
    ///
    /// The memory stays allocated until it is unpinned, and the program leaves alone what queued work uses.
    pub unsafe fn pin(&mut self, pages: *mut [u8]) -> Result<(), Code> {
        let memory = &mut self.streams.machine.memory;
        let base = pages.addr() as u64;
        if pages.is_empty() {
            return Err(Code::InvalidValue);
        }
        if memory
            .overlapping(base..base + pages.len() as u64)
            .is_some()
        {
            return Err(Code::HostMemoryAlreadyRegistered);
        }
        // SAFETY: the contract is the same, and `unpin` drops the region.
        let region = unsafe { Region::pinned(pages) };
        memory.insert(Allocation::new(base, Origin::Pinned, region));
        Ok(())
    }

    /// `cuMemHostUnregister`
    pub fn unpin(&mut self, base: u64) -> Result<(), Code> {
        let allocation = self.streams.machine.memory.starting_at(base);
        (allocation.filter(|it| it.origin == Origin::Pinned))
            .ok_or(Code::HostMemoryNotRegistered)?;
        self.streams.machine.remove(base);
        Ok(())
    }

    /// Whether a copy takes those bytes of the host as pinned. It refuses those that only start so.
    pub fn is_pinned(&self, address: u64, bytes: usize) -> Result<bool, Code> {
        let memory = &self.streams.machine.memory;
        match memory.overlapping(address..address + 1) {
            None => Ok(false),
            Some(key) if memory.allocations[key].offsets(address, bytes).is_ok() => Ok(true),
            Some(_) => Err(Code::InvalidValue),
        }
    }

    /// Checks that `address` is in the memory of a device, or of the given one.
    pub fn expect_on(&self, device: Option<usize>, address: u64) -> Result<(), Fault> {
        let memory = &self.streams.machine.memory;
        let allocation = &memory.allocations[memory.nearest(address)?];
        let owner = allocation.origin.device();
        if owner.is_none() || device.is_some_and(|device| owner != Some(device)) {
            fail!(
                Misuse,
                "a copy takes {allocation} for the memory of another device"
            );
        }
        Ok(())
    }

    /// A copy between addresses of devices or of pinned memory.
    pub fn copy(&mut self, to: u64, from: u64, bytes: usize, stream: Stream) -> Result<(), Fault> {
        self.streams.push(stream, Work::Copy { to, from, bytes })
    }

    /// A copy from pageable memory, which is read at once.
    pub fn upload(&mut self, to: u64, values: Vec<u8>, stream: Stream) -> Result<(), Fault> {
        self.streams.push(stream, Work::Upload(to, values))
    }

    /// A copy to pageable memory, which the host waits for.
    pub fn download(&mut self, from: u64, bytes: usize, stream: Stream) -> Result<Vec<u8>, Fault> {
        let result = Arc::<OnceLock<_>>::default();
        (self.streams).push(stream, Work::Download(from, bytes, Arc::clone(&result)))?;
        self.streams.wait(stream)?;
        Ok(Arc::into_inner(result)
            .and_then(OnceLock::into_inner)
            .expect("the copy has ended"))
    }

    /// `cuMemsetD8Async`
    pub fn fill(&mut self, to: u64, value: u8, bytes: usize, stream: Stream) -> Result<(), Fault> {
        self.streams.push(stream, Work::Fill { to, value, bytes })
    }
}
