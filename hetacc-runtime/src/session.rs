//! One call's use of one back end: place the data, launch, and bring the results home.

use crate::backend::{Backend, Body, Failure, Job, Pass, Queue};
use crate::capture::HostArray;
use crate::marked::{Kernel, Loop};
use crate::plan;
use crate::report::{self, Tally};
use hetacc_footprint::Extent;
use hetacc_kernels::frame::{Launch, RawArray};
use hetacc_kernels::grid::Grid;
use std::alloc::Layout;
use std::ptr;

/// Bytes that go from one place to another.
struct Transfer {
    host: *mut u8,
    placed: *mut u8,
    bytes: usize,
}

pub(crate) struct Session<'a> {
    marked: &'static Loop,
    body: &'a dyn Body,
    queue: Box<dyn Queue<'a> + 'a>,
    is_device: bool,
    arrays: Vec<RawArray>,
    downloads: Vec<Transfer>,
    tally: &'a mut Tally,
}

impl<'a> Session<'a> {
    /// Gives the back end the part of each array that the loop needs.
    pub(crate) fn open(
        marked: &'static Loop,
        backend: &'static dyn Backend,
        body: &'a dyn Body,
        arrays: &'a [HostArray<'a>],
        extents: &[Extent],
        tally: &'a mut Tally,
    ) -> Result<Self, Failure> {
        let mut session = Session {
            marked,
            body,
            queue: backend.queue()?,
            is_device: backend.is_device(),
            arrays: Vec::with_capacity(arrays.len()),
            downloads: Vec::new(),
            tally,
        };
        for (array, extent) in arrays.iter().zip(extents) {
            session.attach(array, extent)?;
        }
        Ok(session)
    }

    fn attach(&mut self, array: &'a HostArray<'a>, extent: &Extent) -> Result<(), Failure> {
        let plan::Copies { held, up, down } = plan::copies(extent);
        assert!(held.end <= array.len, "a footprint lies within its array");
        let size = array.element.size();
        let first = array.first.wrapping_add(held.start * size);
        let room = self.place(first, held.len() * size, array.element.align())?;
        let origin = room.wrapping_sub(held.start * size);
        let transfer = |elements: std::ops::Range<usize>| Transfer {
            host: array.first.wrapping_add(elements.start * size),
            placed: origin.wrapping_add(elements.start * size),
            bytes: elements.len() * size,
        };
        for upload in up.map(transfer) {
            self.upload(&upload)?;
            self.tally.bytes_to_device += self.if_device(upload.bytes);
        }
        self.downloads.push(transfer(down));
        self.arrays.push(RawArray {
            origin,
            len: array.len,
        });
        Ok(())
    }

    /// Runs a pass, and returns each part's total.
    ///
    /// # Safety
    ///
    /// The footprint allows the grid and the pass. `Total` and `Prefix` are the pass's own, and a
    /// pass that takes prefixes gets one for each part.
    pub(crate) unsafe fn launch<Total: Copy, Prefix: Copy>(
        &mut self,
        (pass, kernel): (Pass, Option<&'static Kernel>),
        grid: Grid,
        prefixes: &[Prefix],
    ) -> Result<Vec<Total>, Failure> {
        let parts = if size_of::<Total>() == 0 {
            0
        } else {
            grid.parts() as usize
        };
        let mut totals = Vec::<Total>::with_capacity(parts);
        let room = ptr::slice_from_raw_parts_mut(totals.as_mut_ptr(), parts);
        let (of_totals, of_prefixes) = (
            self.scratch(room)?,
            self.scratch(ptr::from_ref(prefixes).cast_mut())?,
        );
        let launch = Launch {
            grid,
            totals: of_totals.placed,
            prefixes: of_prefixes.placed,
            record: ptr::null_mut(),
        };
        // SAFETY: by the contract. A launch that did not panic wrote each part's total.
        unsafe {
            self.run(pass, kernel, launch, &of_prefixes, &of_totals)?;
            totals.set_len(parts);
        }
        Ok(totals)
    }

    /// # Safety
    ///
    /// As for `launch`.
    unsafe fn run(
        &mut self,
        pass: Pass,
        kernel: Option<&'static Kernel>,
        launch: Launch,
        prefixes: &Transfer,
        totals: &Transfer,
    ) -> Result<(), Failure> {
        let job = Job {
            marked: self.marked,
            body: self.body,
            kernel,
            pass,
            launch,
            arrays: self.arrays.clone(),
            is_timed: report::is_wanted(),
        };
        self.tally.launches += self.if_device(1);
        // SAFETY: by the contract, and the job's pointers are the ones that this queue placed.
        let queued = self
            .upload(prefixes)
            .and_then(|()| unsafe { self.queue.launch(job) });
        let queued = queued.and_then(|()| self.download(totals));
        // The caller's scratch must not be in flight when this returns, even after a failure.
        let waited = self.queue.wait();
        queued?;
        self.tally.kernel_time += waited?;
        Ok(())
    }

    /// Brings the written elements back. From here on the host's arrays change, so a failure is
    /// no longer one to fall back from.
    pub(crate) fn close(mut self) -> Result<(), Failure> {
        let mut bring_back = || {
            for download in std::mem::take(&mut self.downloads) {
                self.download(&download)?;
                self.tally.bytes_to_host += self.if_device(download.bytes);
            }
            self.queue.wait().map(drop)
        };
        bring_back().map_err(|failure| match failure {
            Failure::Unable(cause) => Failure::Broken(cause),
            other => other,
        })
    }

    fn if_device(&self, count: usize) -> u64 {
        if self.is_device { count as u64 } else { 0 }
    }

    fn scratch<T>(&mut self, host: *mut [T]) -> Result<Transfer, Failure> {
        let (bytes, host) = (host.len() * size_of::<T>(), host.cast());
        let placed = self.place(host, bytes, align_of::<T>())?;
        Ok(Transfer {
            host,
            placed,
            bytes,
        })
    }

    fn place(&mut self, host: *mut u8, bytes: usize, align: usize) -> Result<*mut u8, Failure> {
        let layout = Layout::from_size_align(bytes, align).expect("the host holds these bytes");
        match bytes {
            0 => Ok(ptr::without_provenance_mut(align)),
            _ => self.queue.place(host, layout),
        }
    }

    fn upload(&mut self, transfer: &Transfer) -> Result<(), Failure> {
        match transfer.bytes {
            0 => Ok(()),
            // SAFETY: a transfer joins placed room to host memory that is borrowed for as long as
            // the session, or for scratch, until the wait.
            bytes => unsafe { self.queue.upload(transfer.placed, transfer.host, bytes) },
        }
    }

    fn download(&mut self, transfer: &Transfer) -> Result<(), Failure> {
        match transfer.bytes {
            0 => Ok(()),
            // SAFETY: as for `upload`. An array has written elements only if it is borrowed mutably.
            bytes => unsafe { self.queue.download(transfer.host, transfer.placed, bytes) },
        }
    }
}
