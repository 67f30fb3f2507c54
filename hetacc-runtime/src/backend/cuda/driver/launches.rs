//! Launches of kernels: one at a time, or a chain of them as a graph.

use super::library::{self, Code};
use super::{Entered, Error, Function, Stream, checked};
use cudarc::driver::sys::{CUfunction, CUgraph, CUgraphExec, CUgraphNode};
use hetacc_kernels::frame::{BLOCK_THREADS, Launch};
use smallvec::SmallVec;
use std::ffi::{c_char, c_uint, c_void};
use std::ptr;

/// A kernel with its arguments.
#[derive(Clone, PartialEq)]
pub(in super::super) struct KernelLaunch {
    pub(in super::super) function: Function,
    pub(in super::super) blocks: u32,
    /// Its first parameter.
    pub(in super::super) frame: SmallVec<[u128; 32]>,
    /// The others.
    pub(in super::super) addresses: SmallVec<[usize; 8]>,
}

/// `CUDA_KERNEL_NODE_PARAMS` in its first version. `cudarc` has only a later one for some toolkits, which older drivers lack.
#[repr(C)]
struct NodeParameters {
    function: CUfunction,
    blocks: [c_uint; 3],
    threads: [c_uint; 3],
    shared_bytes: c_uint,
    parameters: *mut *mut c_void,
    extra: *mut *mut c_void,
}

impl KernelLaunch {
    /// The same, with its totals going there.
    pub(in super::super) fn with_totals(&self, totals: *mut u8) -> KernelLaunch {
        const PLACE: usize = std::mem::offset_of!(Launch, totals);
        let mut launch = self.clone();
        let slot = &mut launch.frame[PLACE / size_of::<u128>()];
        let mut bytes = slot.to_ne_bytes();
        bytes[PLACE % size_of::<u128>()..][..size_of::<usize>()]
            .copy_from_slice(&totals.addr().to_ne_bytes());
        *slot = u128::from_ne_bytes(bytes);
        launch
    }

    /// # Safety
    ///
    /// The kernel takes those parameters, and its memory is valid until it ends.
    pub(in super::super) unsafe fn launch(&self, stream: Stream) -> Result<(), Error> {
        // SAFETY: by the contract, and there is a pointer for each parameter.
        self.with_parameters(|it| unsafe {
            call!(cuLaunchKernel(
                it.function,
                self.blocks,
                1,
                1,
                BLOCK_THREADS,
                1,
                1,
                0,
                stream.0,
                it.parameters,
                it.extra
            ))
        })
    }

    /// The driver copies the arguments at once.
    fn with_parameters<T>(&self, then: impl FnOnce(&NodeParameters) -> T) -> T {
        let addresses = self
            .addresses
            .iter()
            .map(|it| ptr::from_ref(it).cast_mut().cast());
        let frame = self.frame.as_ptr().cast_mut().cast();
        let mut parameters: SmallVec<[_; 16]> = [frame].into_iter().chain(addresses).collect();
        then(&NodeParameters {
            function: self.function.0,
            blocks: [self.blocks, 1, 1],
            threads: [BLOCK_THREADS, 1, 1],
            shared_bytes: 0,
            parameters: parameters.as_mut_ptr(),
            extra: ptr::null_mut(),
        })
    }
}

/// Launches that each follow the one before.
pub(in super::super) struct Graph {
    /// The nodes last only as long as this.
    template: CUgraph,
    nodes: Vec<CUgraphNode>,
    executable: CUgraphExec,
}

// SAFETY: any thread may use a graph, while no other does.
unsafe impl Send for Graph {}

impl Graph {
    pub(in super::super) fn new(_: &Entered, launches: &[KernelLaunch]) -> Result<Graph, Error> {
        type Add = unsafe extern "system" fn(
            *mut CUgraphNode,
            CUgraph,
            *const CUgraphNode,
            usize,
            *const NodeParameters,
        ) -> Code;
        type Instantiate = unsafe extern "system" fn(
            *mut CUgraphExec,
            CUgraph,
            *mut CUgraphNode,
            *mut c_char,
            usize,
        ) -> Code;
        let mut graph = Graph {
            // SAFETY: there are no flags.
            template: unsafe { get!(cuGraphCreate(0)) }?,
            nodes: Vec::new(),
            executable: ptr::null_mut(),
        };
        for launch in launches {
            let mut node = ptr::null_mut();
            let earlier = &graph.nodes[graph.nodes.len().saturating_sub(1)..];
            let first = earlier.first().map_or(ptr::null(), ptr::from_ref);
            // SAFETY: that is its signature, a context is entered, and there is a pointer for each parameter.
            checked("cuGraphAddKernelNode", |driver| unsafe {
                let add: Add = driver.cuGraphAddKernelNode.typed();
                launch
                    .with_parameters(|it| add(&mut node, graph.template, first, earlier.len(), it))
            })?;
            graph.nodes.push(node);
        }
        // SAFETY: that is its signature, and it may be given no place for a log.
        checked("cuGraphInstantiate_v2", |driver| unsafe {
            let instantiate: Instantiate = driver.cuGraphInstantiate_v2.typed();
            instantiate(
                &mut graph.executable,
                graph.template,
                ptr::null_mut(),
                ptr::null_mut(),
                0,
            )
        })?;
        Ok(graph)
    }

    /// # Safety
    ///
    /// As for a [`launch`](KernelLaunch::launch) of each of its nodes.
    pub(in super::super) unsafe fn launch(&self, stream: Stream) -> Result<(), Error> {
        // SAFETY: by the contract, and both handles are valid.
        unsafe { call!(cuGraphLaunch(self.executable, stream.0)) }
    }

    /// Gives a node other arguments for its kernel, from the next replay on.
    pub(in super::super) fn set(&self, node: usize, launch: &KernelLaunch) -> Result<(), Error> {
        type Set =
            unsafe extern "system" fn(CUgraphExec, CUgraphNode, *const NodeParameters) -> Code;
        // SAFETY: that is its signature, the node is this graph's, and there is a pointer for each parameter.
        checked("cuGraphExecKernelNodeSetParams", |driver| unsafe {
            let set: Set = driver.cuGraphExecKernelNodeSetParams.typed();
            launch.with_parameters(|it| set(self.executable, self.nodes[node], it))
        })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: nothing uses the handles again, and the driver keeps what a replay that is under way needs. It fails only on a
        // broken device.
        unsafe {
            if !self.executable.is_null() {
                let _ = call!(cuGraphExecDestroy(self.executable));
            }
            let _ = call!(cuGraphDestroy(self.template));
        }
    }
}
