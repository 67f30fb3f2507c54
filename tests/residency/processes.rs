//! A process that ends, or forks, while its data is on a device.

use crate::support::*;
use hetacc::{Array, Device, observe, offload};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::mpsc;
use std::{env, process, ptr, slice, thread};

const FILE: &str = "MAPPED_FILE";

/// The parent's file of `N` numbers.
fn mapped() -> &'static mut [f64] {
    let path = env::var_os(FILE).unwrap();
    let file = File::options().read(true).write(true).open(path).unwrap();
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the file has that size, the mapping is never undone, and the parent waits.
    unsafe {
        let first = libc::mmap(
            ptr::null_mut(),
            ALL,
            access,
            libc::MAP_SHARED,
            file.as_raw_fd(),
            0,
        );
        assert_ne!(first, libc::MAP_FAILED);
        slice::from_raw_parts_mut(first.cast(), N)
    }
}

#[offload]
fn add_three_and_then(x: &mut [f64], end: impl Fn()) {
    for _ in 0..3 {
        #[offload]
        for i in 0..x.len() {
            x[i] += 1.0;
        }
    }
    end();
    x[0] = 0.0;
}

fn assert_the_file_gets_the_writes(child: &Child) {
    for device in devices() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(ALL as u64).unwrap();
        let name = device.to_string();
        let path = file.path().to_str().unwrap();
        child.succeeds(&[
            ("HETACC_DEVICE", &name),
            ("HETACC_STRICT", "1"),
            (FILE, path),
        ]);
        let bytes = std::fs::read(path).unwrap();
        assert!(bytes == 3.0_f64.to_ne_bytes().repeat(N), "on {device}");
    }
}

#[test]
fn an_exit_inside_a_marked_function_leaves_its_writes_in_a_mapped_file() {
    assert_the_file_gets_the_writes(&Child::of(|| {
        add_three_and_then(mapped(), || process::exit(0));
    }));
}

#[test]
fn so_does_an_exit_on_another_thread() {
    assert_the_file_gets_the_writes(&Child::of(|| {
        let (sender, written) = mpsc::channel();
        thread::spawn(move || {
            add_three_and_then(mapped(), || {
                sender.send(()).unwrap();
                loop {
                    thread::park();
                }
            });
        });
        written.recv().unwrap();
    }));
}

/// Does `work` in a forked child, which must succeed and end normally.
fn in_fork(work: impl FnOnce()) {
    let mut status = 0;
    // SAFETY: this process runs one test, whose other threads are idle.
    unsafe {
        match libc::fork() {
            0 => process::exit(i32::from(
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_err(),
            )),
            child => assert_eq!(libc::waitpid(child, &mut status, 0), child),
        }
    }
    assert_eq!(status, 0);
}

#[test]
fn a_forked_child_has_the_cpu_or_a_clear_error_and_leaves_its_parent_alone() {
    let child = Child::of(|| {
        let has_cuda = uses_gpu(&Device::current());
        let (stale, mut shared) = (resident(N), Array::from(ramp(0, N)));
        dot(&shared, &shared);
        in_fork(|| {
            let (_, report) = observe(|| increment(&mut shared));
            assert_eq!(shared, ramp(1, N));
            assert_ran_on(
                &if has_cuda {
                    Device::CPU
                } else {
                    Device::current()
                },
                &report,
            );
            match attempt(|| stale[7]) {
                Ok(element) => assert!(!has_cuda && element == 7.0),
                Err(message) => assert!(has_cuda && message.contains("was forked"), "{message}"),
            }
        });
        run_on(&Device::current(), || increment(&mut shared));
        assert_eq!(
            (stale.into_vec(), shared.into_vec()),
            (ramp(0, N), ramp(1, N))
        );
    });
    for device in devices_with_memory()
        .into_iter()
        .chain(has_gpu().then(|| list("0,0")))
    {
        let trace = tempfile::NamedTempFile::new().unwrap();
        let path = trace.path().to_str().unwrap();
        let output = child.succeeds(&[
            ("HETACC_DEVICE", &device.to_string()),
            ("HETACC_TRACE", path),
        ]);
        assert_eq!(
            output.stderr.contains("running on the CPU's threads"),
            uses_gpu(&device)
        );
        serde_json::from_reader::<_, serde_json::Value>(trace.as_file()).unwrap();
    }
}
