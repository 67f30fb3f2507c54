//! The part of the driver's C interface that hetacc uses.
//!
//! One lock guards the whole driver. A fault ends the process, since a program that got an error code
//! could fall back to the CPU, and so hide it.
//!
//! Each function has the contract that NVIDIA documents for it. A result goes to an `Out`, whose
//! reference that contract makes valid.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::io::Write;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr;
use std::sync::Mutex;

use crate::driver::{
    Code, Context, Driver, Error, Event, Function, Graph, KernelLaunch, Module, Node, Pool,
    Settings, Stream,
};
use crate::execute::Shape;
use crate::fault::fail;
use crate::{Fault, Kind};

/// What every device is called. hetacc knows the simulator by it.
const MODEL: &str = "hetacc simulator";
const VERSION: c_int = 12_000;
const LIMIT_STACK_SIZE: c_uint = 0;
const LOCAL_SIZE_BYTES: c_uint = 3;
const STREAM_NON_BLOCKING: c_uint = 1;
const EVENT_DISABLE_TIMING: c_uint = 2;

type Out<'a, T> = &'a mut MaybeUninit<T>;

static DRIVER: Mutex<Option<Driver>> = Mutex::new(None);

thread_local! {
    /// It has no destructor, since other thread-locals' destructors call the driver.
    static CONTEXTS: RefCell<ManuallyDrop<Vec<Context>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

fn stop(fault: &Fault, call: &str) -> ! {
    // Not `eprintln!`, which panics if nobody reads.
    let _ = writeln!(
        std::io::stderr(),
        "hetacc simulator: {fault}\n  found in {call}"
    );
    std::process::abort()
}

fn answer(call: &str, work: impl FnOnce(&mut Driver) -> Result<(), Error>) -> c_uint {
    let mut driver = DRIVER.lock().expect("a panic here aborts");
    let Some(driver) = &mut *driver else {
        stop(
            &Fault::new(Kind::Misuse, "`cuInit` has not succeeded"),
            call,
        )
    };
    match work(driver) {
        Ok(()) => 0,
        Err(Error::Code(code)) => code as c_uint,
        Err(Error::Fault(fault)) => stop(&fault, call),
    }
}

fn current() -> Result<Context, Fault> {
    let context = CONTEXTS.with_borrow(|contexts| contexts.last().copied());
    context.ok_or_else(|| Fault::new(Kind::Misuse, "this thread has no current context"))
}

fn current_device(driver: &Driver) -> Result<usize, Fault> {
    driver.devices.of(current()?)
}

fn expect(what: &str, value: c_uint, known: c_uint) -> Result<(), Fault> {
    if value != known {
        fail!(Unknown, "the {what} {value}");
    }
    Ok(())
}

/// # Safety
///
/// `to` has room for `length` bytes.
unsafe fn write_text(text: &str, to: *mut u8, length: c_int) -> Result<(), Code> {
    let room = usize::try_from(length)
        .ok()
        .and_then(|it| it.checked_sub(1));
    let count = text.len().min(room.ok_or(Code::InvalidValue)?);
    // SAFETY: by the contract, there is room for `count` bytes and a NUL.
    unsafe {
        to.copy_from(text.as_ptr(), count);
        to.add(count).write(0);
    }
    Ok(())
}

/// `CUDA_KERNEL_NODE_PARAMS`, in its first version.
#[repr(C)]
struct NodeParameters {
    function: Function,
    blocks: [c_uint; 3],
    threads: [c_uint; 3],
    shared_bytes: c_uint,
    arguments: *const *const u8,
    extra: *const c_void,
}

impl NodeParameters {
    /// # Safety
    ///
    /// It has a pointer to each of the kernel's parameters.
    unsafe fn read(&self, driver: &Driver) -> Result<KernelLaunch, Fault> {
        expect("size of dynamic shared memory", self.shared_bytes, 0)?;
        if !self.extra.is_null() {
            fail!(Unknown, "arguments in `extra`");
        }
        let shape = Shape {
            blocks: self.blocks,
            threads: self.threads,
        };
        driver.prepare(self.function, shape, |number, bytes| {
            // SAFETY: by the contract.
            unsafe {
                self.arguments
                    .add(number)
                    .read()
                    .copy_to(bytes.as_mut_ptr(), bytes.len())
            }
        })
    }
}

/// Exports each function, whose body may use `?`.
macro_rules! exports {
    ($driver:ident: $($name:ident($($parameter:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "system" fn $name($($parameter: $type),*) -> c_uint {
            answer(stringify!($name), |#[allow(unused_variables)] $driver| {
                $body;
                Ok(())
            })
        }
    )*};
}

#[unsafe(no_mangle)]
extern "system" fn cuDriverGetVersion(version: Out<'_, c_int>) -> c_uint {
    version.write(VERSION);
    0
}

#[unsafe(no_mangle)]
extern "system" fn cuInit(_flags: c_uint) -> c_uint {
    let settings = Settings::from_environment()
        .unwrap_or_else(|mistake| stop(&Fault::new(Kind::Setting, mistake), "cuInit"));
    if settings.groups.is_empty() {
        return Code::NoDevice as c_uint;
    }
    let mut driver = DRIVER.lock().expect("a panic here aborts");
    driver.get_or_insert_with(|| Driver::new(&settings));
    0
}

#[unsafe(no_mangle)]
extern "system" fn cuGetErrorName(code: c_uint, name: Out<'_, *const c_char>) -> c_uint {
    let names = [
        (Code::InvalidValue, c"CUDA_ERROR_INVALID_VALUE"),
        (Code::OutOfMemory, c"CUDA_ERROR_OUT_OF_MEMORY"),
        (Code::NoDevice, c"CUDA_ERROR_NO_DEVICE"),
        (Code::InvalidDevice, c"CUDA_ERROR_INVALID_DEVICE"),
        (
            Code::PeerAccessUnsupported,
            c"CUDA_ERROR_PEER_ACCESS_UNSUPPORTED",
        ),
        (Code::NotFound, c"CUDA_ERROR_NOT_FOUND"),
        (Code::NotReady, c"CUDA_ERROR_NOT_READY"),
        (
            Code::PeerAccessAlreadyEnabled,
            c"CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED",
        ),
        (
            Code::HostMemoryAlreadyRegistered,
            c"CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED",
        ),
        (
            Code::HostMemoryNotRegistered,
            c"CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED",
        ),
    ];
    let found = names.iter().find(|(known, _)| *known as c_uint == code);
    name.write(found.map_or(ptr::null(), |(_, name)| name.as_ptr()));
    found.map_or(Code::InvalidValue as c_uint, |_| 0)
}

exports! { driver:
    cuDeviceGetCount(count: Out<'_, c_int>) {
        count.write(driver.devices.count() as c_int)
    }
    cuDeviceGet(device: Out<'_, c_int>, number: c_int) {
        device.write(driver.devices.numbered(number)? as c_int)
    }
    cuDeviceGetName(name: *mut u8, length: c_int, device: c_int) {
        driver.devices.numbered(device)?;
        // SAFETY: the caller gives that much room.
        unsafe { write_text(MODEL, name, length) }?
    }
    cuDeviceGetPCIBusId(_address: *mut u8, _length: c_int, _device: c_int) {
        // It is on no bus, so no real card's measurements are taken for its own.
        Err(Code::InvalidDevice)?
    }
    cuDeviceGetAttribute(value: Out<'_, c_int>, attribute: c_uint, device: c_int) {
        driver.devices.numbered(device)?;
        value.write(match attribute {
            // Multiprocessors.
            16 => 4,
            // A watchdog, and the clock and the width of the memory's bus.
            17 | 36 | 37 => 0,
            // The architecture.
            75 => 9,
            // Kernels reach pinned memory, and there are pools.
            91 | 115 => 1,
            _ => fail!(Unknown, "the device's attribute {attribute}"),
        })
    }
    cuDeviceCanAccessPeer(can: Out<'_, c_int>, device: c_int, peer: c_int) {
        let devices = &driver.devices;
        can.write(devices.are_peers(devices.numbered(device)?, devices.numbered(peer)?).into())
    }
    cuDeviceGetP2PAttribute(value: Out<'_, c_int>, attribute: c_uint, from: c_int, to: c_int) {
        expect("link's attribute", attribute, 1)?;
        if driver.devices.numbered(from)? == driver.devices.numbered(to)? {
            Err(Code::InvalidDevice)?;
        }
        value.write(0)
    }
    cuDevicePrimaryCtxRetain(context: Out<'_, Context>, device: c_int) {
        context.write(driver.devices.retain(device)?)
    }
    cuCtxPushCurrent_v2(context: Context) {
        driver.devices.of(context)?;
        CONTEXTS.with_borrow_mut(|contexts| contexts.push(context))
    }
    cuCtxPopCurrent_v2(popped: Option<Out<'_, Context>>) {
        let context = current()?;
        CONTEXTS.with_borrow_mut(|contexts| contexts.pop());
        popped.map(|popped| popped.write(context))
    }
    cuCtxSynchronize() {
        driver.streams.wait_for_device(current_device(driver)?)?
    }
    cuCtxEnablePeerAccess(peer: Context, _flags: c_uint) {
        driver.devices.enable_peer(current()?, peer)?
    }
    cuCtxGetLimit(bytes: Out<'_, usize>, limit: c_uint) {
        expect("limit", limit, LIMIT_STACK_SIZE)?;
        bytes.write(driver.devices.stack_bytes(current()?)?)
    }
    cuCtxSetLimit(limit: c_uint, bytes: usize) {
        expect("limit", limit, LIMIT_STACK_SIZE)?;
        driver.devices.set_stack_bytes(current()?, bytes)?
    }

    cuModuleLoadDataEx(
        module: Out<'_, Module>,
        ptx: *const c_char,
        _count: c_uint,
        _options: *const c_uint,
        _values: *const *const c_void,
    ) {
        // SAFETY: the caller gives text that ends in a NUL.
        let ptx = unsafe { CStr::from_ptr(ptx) }.to_string_lossy();
        module.write(driver.load(current_device(driver)?, &ptx)?)
    }
    cuModuleGetFunction(function: Out<'_, Function>, module: Module, name: *const c_char) {
        // SAFETY: the caller gives text that ends in a NUL.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        function.write(driver.function(module, &name)?)
    }
    cuFuncGetAttribute(value: Out<'_, c_int>, attribute: c_uint, function: Function) {
        expect("function's attribute", attribute, LOCAL_SIZE_BYTES)?;
        value.write(driver.local_bytes(function)?.try_into().unwrap_or(c_int::MAX))
    }
    cuLaunchKernel(
        function: Function,
        blocks_x: c_uint,
        blocks_y: c_uint,
        blocks_z: c_uint,
        threads_x: c_uint,
        threads_y: c_uint,
        threads_z: c_uint,
        shared_bytes: c_uint,
        stream: Stream,
        arguments: *const *const u8,
        extra: *const c_void,
    ) {
        let blocks = [blocks_x, blocks_y, blocks_z];
        let threads = [threads_x, threads_y, threads_z];
        let node = NodeParameters { function, blocks, threads, shared_bytes, arguments, extra };
        // SAFETY: the caller gives a pointer to each of the kernel's parameters.
        let launch = unsafe { node.read(driver) }?;
        driver.launch(current_device(driver)?, stream, launch)?
    }

    cuGraphCreate(graph: Out<'_, Graph>, flags: c_uint) {
        expect("flags of a graph", flags, 0)?;
        graph.write(driver.graphs.create())
    }
    cuGraphAddKernelNode(node: Out<'_, Node>, graph: Graph, after: Option<&Node>, count: usize, parameters: &NodeParameters) {
        current()?;
        expect("number of a node's dependencies", count as c_uint, after.is_some().into())?;
        // SAFETY: the caller gives a pointer to each of the kernel's parameters.
        let launch = unsafe { parameters.read(driver) }?;
        node.write(driver.graphs.append(graph, after.copied().as_slice(), launch)?)
    }
    cuGraphInstantiate_v2(executable: Out<'_, Graph>, graph: Graph, _node: *mut Node, _log: *mut c_char, _bytes: usize) {
        executable.write(driver.graphs.instantiate(graph)?)
    }
    cuGraphExecKernelNodeSetParams(executable: Graph, node: Node, parameters: &NodeParameters) {
        // SAFETY: the caller gives a pointer to each of the kernel's parameters.
        let launch = unsafe { parameters.read(driver) }?;
        driver.graphs.set(executable, node, launch)?
    }
    cuGraphLaunch(executable: Graph, stream: Stream) {
        for launch in driver.graphs.launches(executable)? {
            driver.launch(current_device(driver)?, stream, launch)?;
        }
    }
    cuGraphExecDestroy(executable: Graph) {
        driver.graphs.destroy(executable, true)?
    }
    cuGraphDestroy(graph: Graph) {
        driver.graphs.destroy(graph, false)?
    }

    cuMemGetInfo_v2(free: Out<'_, usize>, total: Out<'_, usize>) {
        let bytes = driver.devices.memory(current()?)?;
        free.write(bytes[0]);
        total.write(bytes[1])
    }
    cuMemAlloc_v2(address: Out<'_, u64>, bytes: usize) {
        address.write(driver.allocate(current_device(driver)?, bytes)?)
    }
    cuMemFree_v2(address: u64) {
        current()?;
        driver.free(address)?
    }
    cuMemHostAlloc(address: Out<'_, *mut u8>, bytes: usize, _flags: c_uint) {
        current()?;
        let words = vec![0u128; bytes.div_ceil(size_of::<u128>())].leak();
        let start = words.as_mut_ptr().cast();
        // SAFETY: it is never freed, and the caller keeps to NVIDIA's rules for pinned memory.
        unsafe { driver.pin(ptr::slice_from_raw_parts_mut(start, bytes)) }?;
        address.write(start)
    }
    cuMemHostRegister_v2(start: *mut u8, bytes: usize, _flags: c_uint) {
        current()?;
        // SAFETY: NVIDIA's contract is the same.
        unsafe { driver.pin(ptr::slice_from_raw_parts_mut(start, bytes)) }?
    }
    cuMemHostUnregister(start: u64) {
        current()?;
        driver.unpin(start)?
    }
    cuMemPoolCreate(pool: Out<'_, Pool>, properties: &[c_int; 4]) {
        // The kind of memory, how it is shared, the kind of place, and the device.
        let [1, 0, 1, device] = *properties else {
            fail!(Unknown, "a pool with the properties {properties:?}");
        };
        pool.write(driver.devices.pool(device)?)
    }
    cuMemPoolSetAttribute(pool: Pool, _attribute: c_uint, _value: *const c_void) {
        // A pool keeps nothing, so there is nothing to set or to trim.
        driver.devices.of_pool(pool)?
    }
    cuMemPoolTrimTo(pool: Pool, _bytes: usize) {
        driver.devices.of_pool(pool)?
    }
    cuMemAllocFromPoolAsync(address: Out<'_, u64>, bytes: usize, pool: Pool, stream: Stream) {
        address.write(driver.allocate_in(bytes, pool, stream)?)
    }
    cuMemFreeAsync(address: u64, stream: Stream) {
        driver.free_in(address, stream)?
    }

    cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, bytes: usize, stream: Stream) {
        current()?;
        driver.expect_on(None, to)?;
        if driver.is_pinned(from.addr() as u64, bytes)? {
            driver.copy(to, from.addr() as u64, bytes, stream)?;
        } else {
            let mut values = vec![0; bytes];
            // SAFETY: the caller gives that many bytes.
            unsafe { from.copy_to(values.as_mut_ptr(), bytes) };
            driver.upload(to, values, stream)?;
        }
    }
    cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, bytes: usize, stream: Stream) {
        current()?;
        driver.expect_on(None, from)?;
        if driver.is_pinned(to.addr() as u64, bytes)? {
            driver.copy(to.addr() as u64, from, bytes, stream)?;
        } else {
            let values = driver.download(from, bytes, stream)?;
            // SAFETY: the caller gives room for that many bytes.
            unsafe { to.copy_from(values.as_ptr(), bytes) };
        }
    }
    cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Stream) {
        current()?;
        driver.expect_on(None, to)?;
        driver.expect_on(None, from)?;
        driver.copy(to, from, bytes, stream)?
    }
    cuMemcpyPeerAsync(to: u64, target: Context, from: u64, source: Context, bytes: usize, stream: Stream) {
        driver.expect_on(Some(driver.devices.of(target)?), to)?;
        driver.expect_on(Some(driver.devices.of(source)?), from)?;
        driver.copy(to, from, bytes, stream)?
    }
    cuMemsetD8Async(to: u64, value: u8, bytes: usize, stream: Stream) {
        current()?;
        driver.fill(to, value, bytes, stream)?
    }

    cuStreamCreate(stream: Out<'_, Stream>, flags: c_uint) {
        expect("stream's flags", flags, STREAM_NON_BLOCKING)?;
        stream.write(driver.streams.create(current_device(driver)?))
    }
    cuStreamQuery(stream: Stream) {
        driver.streams.query(stream)?
    }
    cuStreamSynchronize(stream: Stream) {
        driver.streams.wait(stream)?
    }
    cuStreamWaitEvent(stream: Stream, event: Event, _flags: c_uint) {
        driver.streams.wait_in(stream, event)?
    }
    cuEventCreate(event: Out<'_, Event>, flags: c_uint) {
        let is_timed = flags & EVENT_DISABLE_TIMING == 0;
        event.write(driver.streams.create_event(current_device(driver)?, is_timed))
    }
    cuEventRecord(event: Event, stream: Stream) {
        driver.streams.record(event, stream)?
    }
    cuEventQuery(event: Event) {
        driver.streams.query_event(event)?
    }
    cuEventSynchronize(event: Event) {
        driver.streams.wait_for_event(event)?
    }
    cuEventElapsedTime(milliseconds: Out<'_, f32>, start: Event, end: Event) {
        milliseconds.write(driver.streams.elapsed(start, end)?.as_secs_f32() * 1e3)
    }
}
