use std::os::fd::AsRawFd;

unsafe extern "C" {
    fn mmap(place: *mut u8, bytes: usize, access: i32, flags: i32, file: i32, offset: i64) -> *mut u8;
}

const READ_AND_WRITE: i32 = 3;
const SHARED: i32 = 1;

#[hetacc::offload]
fn add_two(digits: &mut [u8], gives_up: bool) {
    for _ in 0..2 {
        #[offload]
        for digit in digits.iter_mut() {
            *digit += 1;
        }
    }
    assert!(!gives_up, "the host gives up");
    digits.fill(b'0');
}

fn main() {
    let file = std::fs::File::options().read(true).write(true).open("mapped").unwrap();
    // SAFETY: the file has four bytes, and nothing else uses it.
    let digits = unsafe {
        let first = mmap(std::ptr::null_mut(), 4, READ_AND_WRITE, SHARED, file.as_raw_fd(), 0);
        std::slice::from_raw_parts_mut(first, 4)
    };
    add_two(digits, true);
}
