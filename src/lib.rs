//! OpenACC for Rust: put [`#[offload]`](offload) on a function, and its loops run on the GPU.
//!
//! ```
//! use hetacc::offload;
//!
//! #[offload]
//! fn blend(a: &[f32], b: &[f32], c: &mut [f32]) {
//!     for i in 0..c.len() {
//!         c[i] = a[i] * b[i] + (a[i] * a[i] + b[i] * b[i]).sqrt();
//!     }
//! }
//!
//! let mut c = [0.0; 2];
//! # hetacc::Device::CPU.run(|| {
//! blend(&[3.0, 0.0], &[4.0, 2.0], &mut c);
//! # });
//! assert_eq!(c, [17.0, 2.0]);
//! ```
//!
//! rustc compiles the loops for the GPU during `cargo build`. Where there is no GPU, the same
//! binary runs them on all cores. [`Device`] chooses where, or splits them over several devices,
//! and [`observe`] tells where they ran.
//!
//! The loops of one function share their copies on the device. An [`Array`] stays there across
//! functions, and a [`Queue`] lets work go on beside other work. [`flow`] has pipelines and
//! task graphs, which keep the CPU and the GPU busy at once.

/// Runs a function's `for` loops in parallel, on the GPU where there is one.
///
/// Without the attribute it is the same program. A loop runs in parallel only when its iterations
/// are shown to be independent. The outermost loops that can be are offloaded, unless the function has marks
/// inside, and then only the marked ones are:
///
/// ```
/// use hetacc::offload;
///
/// #[offload]
/// fn mean_square(x: &[f64]) -> f64 {
///     let mut sum = 0.0;
///     #[offload(reduction(+: sum))]
///     for value in x {
///         sum += value * value;
///     }
///     sum / x.len() as f64
/// }
///
/// # hetacc::Device::CPU.run(|| {
/// assert_eq!(mean_square(&[1.0, 3.0]), 5.0);
/// # });
/// ```
///
/// | Clause | Meaning |
/// | --- | --- |
/// | `copyin(a)`, `copyout(c)`, `copy(a)` | What the loop does with an array. They are inferred. |
/// | `data` | Makes a block, a host loop or the function a region, whose clauses apply inside. |
/// | `create(t)` | Scratch that is neither uploaded nor downloaded, and starts and ends unspecified. |
/// | `present(a)` | Panics if `a` would have to be uploaded. |
/// | `async` | The host goes on until it uses the loop's data. |
/// | `if(condition)` | False runs the loop on the CPU's threads. |
/// | `device(expression)` | Runs the loop on that [`Device`]. |
/// | `collapse(n)` | Exactly `n` nested loops run in parallel. |
/// | `reduction(op: v)` | The iterations update `v` with `+ * min max & \| ^ && \|\|` or a function. |
/// | `scan(+: v)` | The iterations add to `v`, and may read its running value. |
/// | `atomic(h)` | The iterations update any element of `h`. |
/// | `unsafe(independent)` | You vouch that no element is written by one iteration and used by another. |
/// | `instances(T = f32)` | In a library, the generic arguments that get a kernel for callers with no mark. |
/// | `fast_math` | Allows fused multiply-add and the hardware's approximate functions. |
///
/// A variable that iterations share and write needs its clause. Clauses cannot contradict:
///
/// ```compile_fail
/// #[hetacc::offload(copyin(x), copyout(x))]
/// fn double(x: &mut [f64]) {
///     for i in 0..x.len() {
///         x[i] *= 2.0;
///     }
/// }
/// ```
pub use hetacc_macros::offload;

#[cfg(feature = "mpi")]
pub mod cluster;

#[doc(hidden)]
pub use hetacc_runtime::generated as __generated;
pub use hetacc_runtime::{
    Array, ArrayReport, DecisionReport, Device, DeviceError, DevicePtr, DownloadReport, Event,
    LoopReport, Memory, ParseDeviceError, Pinned, Queue, Report, ShareReport, View, ViewMut, flow,
    model, observe,
};
