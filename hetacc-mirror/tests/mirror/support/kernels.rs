//! A device library that only records the place of a panic.
#![no_std]
#![feature(asm_experimental_arch)]

#[unsafe(no_mangle)]
static mut PLACE: (usize, u32, u32) = (0, 0, 0);

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    let place = info.location().map_or((0, 0, 0), |at| {
        (at.file().as_ptr() as usize, at.line(), at.column())
    });
    // SAFETY: these kernels are never run.
    unsafe {
        (&raw mut PLACE).write_volatile(place);
        core::arch::asm!("exit;", options(noreturn))
    }
}

#[unsafe(no_mangle)]
fn hetacc_fmod_f32(x: f32, y: f32) -> f32 {
    x - y
}

#[unsafe(no_mangle)]
fn hetacc_fmod_f64(x: f64, y: f64) -> f64 {
    x - y
}
