//! A marked loop, a CUDA kernel and cuBLAS work on the same `Array`s, with no copy between them.
//!
//! `cudarc` loads `libnvrtc.so` and `libcublas.so`, which come with the CUDA toolkit.

use cudarc::driver::{CudaContext, result as driver};
use cudarc::{cublas, nvrtc};
use hetacc::{Array, DevicePtr, offload};
use std::error::Error;
use std::ffi::CString;

const N: usize = 1 << 20;
const BLOCK: u32 = 256;
const KERNEL: &str = r#"
extern "C" __global__ void rectify(double* y, size_t n) {
  size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  if (i < n) y[i] = fmax(y[i], 0.0);
}"#;

#[offload]
fn centre(x: &Array<f64>, y: &mut Array<f64>) {
    for i in 0..y.len() {
        y[i] = x[i] - 50.0;
    }
}

/// Sets the negative elements to zero.
fn rectify(y: &DevicePtr<'_, f64>) -> Result<(), Box<dyn Error>> {
    let ptx = CString::new(nvrtc::compile_ptx(KERNEL)?.to_src())?;
    let mut address = y.address();
    let mut n = y.len();
    let mut arguments = [(&raw mut address).cast(), (&raw mut n).cast()];
    let grid = ((n as u32).div_ceil(BLOCK), 1, 1);
    let block = (BLOCK, 1, 1);
    // SAFETY: the arguments are those of `KERNEL`, which stays within the loan, on its stream.
    unsafe {
        let module = driver::module::load_data(ptx.as_ptr().cast())?;
        let kernel = driver::module::get_function(module, c"rectify".into())?;
        driver::launch_kernel(kernel, grid, block, 0, y.stream().cast(), &mut arguments)?;
    }
    Ok(())
}

fn dot(x: &DevicePtr<'_, f64>, y: &DevicePtr<'_, f64>) -> Result<f64, Box<dyn Error>> {
    let n = x.len().min(y.len()).try_into()?;
    let mut sum = 0.0;
    let [left, right] = [x, y].map(|loan| loan.address() as *const f64);
    let handle = cublas::result::create_handle()?;
    // SAFETY: cuBLAS reads `n` elements of each loan on their stream, and waits for the sum.
    unsafe {
        cublas::result::set_stream(handle, x.stream().cast())?;
        cublas::sys::cublasDdot_v2(handle, n, left, 1, right, 1, &raw mut sum).result()?;
        cublas::result::destroy_handle(handle)?;
    }
    Ok(sum)
}

fn has_toolkit() -> bool {
    // SAFETY: these only load NVIDIA's libraries.
    unsafe { nvrtc::sys::is_culib_present() && cublas::sys::is_culib_present() }
}

fn main() -> Result<(), Box<dyn Error>> {
    // Whole numbers, so that their sum is exact in any order.
    let start = |i: usize| (i % 101) as f64;
    let x: Array<f64> = (0..N).map(start).collect();
    let mut y = Array::from(vec![0.0; N]);
    centre(&x, &mut y);

    let obstacle = match x.device_ptr() {
        Err(error) => Some(error.to_string()),
        Ok(_) => (!has_toolkit()).then(|| "NVRTC or cuBLAS is not installed".to_owned()),
    };
    if let Some(why) = obstacle {
        assert_eq!(y, Vec::from_iter((0..N).map(|i| start(i) - 50.0)));
        println!("the marked loop is right; the kernel and cuBLAS are skipped: {why}");
        return Ok(());
    }

    // Makes the GPU's primary context, in which the addresses are valid, this thread's.
    let _context = CudaContext::new(0)?;
    rectify(&y.device_ptr_mut()?)?;
    let sum = dot(&x.device_ptr()?, &y.device_ptr()?)?;

    let rectified: Vec<f64> = (0..N).map(|i| (start(i) - 50.0).max(0.0)).collect();
    assert_eq!(sum, (0..N).map(|i| start(i) * rectified[i]).sum::<f64>());
    assert!(y == rectified, "the host does not see the kernel's writes");
    println!("the marked loop, the kernel and cuBLAS give {sum}, which is exact");
    Ok(())
}
