//! What a build with `HETACC_VERIFY` calls: each loop runs in parallel on copies, and then as it is
//! written. The program goes on with the serial results, so the first loop that differs is at fault.

use crate::coherence::HostArray;
use crate::description::Loop;
use crate::description::data_type::{DataType, Tolerance};
use crate::device::Device;
use crate::settings;
use crate::support::exit::{self, Step};
use crate::support::say;
use crate::support::sync::Lock;
use std::collections::{BTreeMap, BTreeSet};
use std::mem::MaybeUninit;
use std::sync::OnceLock;

/// Well above what a GPU's float functions or a reordered `f64` sum give.
const TOLERANCE: f64 = 1e-4;

#[derive(Default)]
struct Record {
    /// Under each loop's address.
    calls: BTreeMap<usize, u64>,
    devices: BTreeSet<String>,
    has_compared: bool,
    has_differed: bool,
}

static RECORD: Lock<Option<Record>> = Lock::new(None);

/// A copy of an array or a variable, which the parallel loop writes in its place.
struct Shadow {
    name: &'static str,
    data_type: DataType,
    copy: Vec<MaybeUninit<u128>>,
    original: *const u8,
    /// The size of an element, and their number. A variable has none.
    bytes: usize,
    len: Option<usize>,
}

/// One call of a loop that has run both ways.
pub(crate) struct Comparison {
    shadows: Vec<Shadow>,
    marked: &'static Loop,
    call: u64,
    device: Device,
}

impl Comparison {
    /// Takes the values of the clauses `if` and `device`.
    pub(crate) fn new(
        marked: &'static Loop,
        is_wanted: bool,
        device: Option<&Device>,
    ) -> Comparison {
        let mut record = RECORD.lock();
        let record = record.get_or_insert_with(|| {
            exit::register(Step::Verify, |_| deliver());
            Record::default()
        });
        let calls = record
            .calls
            .entry(std::ptr::from_ref(marked).addr())
            .or_default();
        *calls += 1;
        let device = Some(Device::asked_for(is_wanted, device)).filter(Device::is_available);
        let device = device.unwrap_or(Device::CPU);
        record.devices.insert(device.to_string());
        Comparison {
            shadows: Vec::new(),
            marked,
            call: *calls,
            device,
        }
    }

    /// Gives the parallel loop a copy of an array that is on the host.
    pub(crate) fn shadow_array(
        &mut self,
        name: &'static str,
        data_type: DataType,
        array: &mut HostArray<'_>,
    ) {
        // SAFETY: the array is borrowed.
        let first = unsafe {
            self.shadow(
                name,
                data_type,
                array.first,
                array.element.size(),
                array.capacity,
            )
        };
        self.shadows.last_mut().expect("it has just been made").len = Some(array.len);
        *array = array.detached(first);
    }

    /// Makes a copy of so many elements of so many bytes, and gives its address.
    ///
    /// # Safety
    ///
    /// They may be read.
    pub(crate) unsafe fn shadow(
        &mut self,
        name: &'static str,
        data_type: DataType,
        original: *const u8,
        bytes: usize,
        count: usize,
    ) -> *mut u8 {
        let mut copy = vec![MaybeUninit::uninit(); (bytes * count).div_ceil(size_of::<u128>())];
        let first = copy.as_mut_ptr().cast::<u8>();
        // SAFETY: so many bytes of the original may be read, and the copy is new and as long.
        unsafe { first.copy_from_nonoverlapping(original, bytes * count) };
        self.shadows.push(Shadow {
            name,
            data_type,
            copy,
            original,
            bytes,
            len: None,
        });
        first
    }

    /// Ends the program if an original differs from its copy.
    ///
    /// # Safety
    ///
    /// Each original is still valid, and of its type.
    pub(crate) unsafe fn compare(&self) {
        RECORD.lock().get_or_insert_default().has_compared = true;
        // SAFETY: each shadow's original is still valid, and of its type.
        self.shadows
            .iter()
            .for_each(|shadow| unsafe { self.compare_one(shadow) });
    }

    unsafe fn compare_one(
        &self,
        Shadow {
            name,
            data_type,
            copy,
            original,
            bytes,
            len,
        }: &Shadow,
    ) {
        let Comparison {
            marked,
            call,
            device,
            ..
        } = self;
        let tolerance = tolerance();
        let both = [copy.as_ptr().cast(), *original];
        // SAFETY: the original still has so many valid values of this type, and the parallel loop has left as many in the copy.
        let different = unsafe { data_type.differences(both, *bytes, len.unwrap_or(1), tolerance) };
        let Some(&first) = different.first() else {
            return;
        };
        // SAFETY: that is one of those elements.
        let [parallel, serial] = both.map(|all| unsafe { data_type.print(all.add(first * bytes)) });
        let Tolerance { relative, absolute } = tolerance;
        let has_differed = |record: &mut Record| std::mem::replace(&mut record.has_differed, true);
        if has_differed(RECORD.lock().get_or_insert_default()) {
            // Another thread is ending the program.
            return;
        }
        say(format_args!(
            "{marked} differs from the serial loop in its call {call}:\n  `{}` is {} on {device}, and {} \
             serially\n  {} of {} differ by more than {relative:e} of their size, and more than {absolute:e}",
            len.map_or(name.to_string(), |_| format!("{name}[{first}]")),
            parallel,
            serial,
            different.len(),
            len.unwrap_or(1),
        ));
        // A panic could be caught.
        std::process::exit(1);
    }
}

fn tolerance() -> Tolerance {
    static READ: OnceLock<Tolerance> = OnceLock::new();
    let parse = |text: &str| text.parse().ok().filter(|number: &f64| *number >= 0.0);
    let read = |variable| settings::value(variable, "a number from 0 up", parse);
    *READ.get_or_init(|| Tolerance {
        relative: read("HETACC_TOLERANCE").unwrap_or(TOLERANCE),
        absolute: read("HETACC_ABSOLUTE_TOLERANCE").unwrap_or(0.0),
    })
}

/// Says what was compared, if all of that agreed.
fn deliver() {
    let Some(record) = RECORD.lock().take().filter(|record| !record.has_differed) else {
        return;
    };
    if record.has_compared {
        let loops = record.calls.len();
        let calls = record.calls.values().sum::<u64>();
        let devices = Vec::from_iter(record.devices).join(" and ");
        say(format_args!(
            "no difference from the serial loops on {devices} (loops: {loops}, calls: {calls})"
        ));
    }
}
