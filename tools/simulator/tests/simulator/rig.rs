//! Runs a kernel on one array.

use hetacc_simulator::{Driver, Error, Fault, Function, Kind, Settings, Shape, Stream};

/// A module whose kernel has `data`, a parameter's global address, and its `thread` and `block` in
/// registers. `own` is the address of the word with the thread's number in the launch.
pub(crate) fn module(items: &str, body: &str) -> String {
    format!(
        ".version 7.0\n.target sm_70\n.address_size 64\n{items}
        .visible .entry kernel(.param .u64 array) {{
            .reg .pred %p<4>; .reg .b32 %r<8>, thread, block, number; .reg .b64 %rd<4>, data, own;
            ld.param.u64 data, [array];
            mov.u32 thread, %tid.x; mov.u32 block, %ctaid.x; mov.u32 number, %ntid.x;
            mad.lo.u32 number, block, number, thread;
            mad.wide.u32 own, number, 4, data;
            {body}
        }}"
    )
}

pub(crate) struct Rig {
    pub(crate) driver: Driver,
    pub(crate) stream: Stream,
}

impl Rig {
    pub(crate) fn new(seed: u64) -> Rig {
        let mut driver = Driver::new(&Settings {
            seed,
            ..Settings::default()
        });
        let stream = driver.streams.create(0);
        Rig { driver, stream }
    }

    pub(crate) fn load(&mut self, device: usize, ptx: &str) -> Result<Function, Fault> {
        let module = self.driver.load(device, ptx)?;
        Ok(self.driver.function(module, "kernel").unwrap())
    }

    /// An array of `len` words, of which only the first have values.
    pub(crate) fn array(&mut self, first: &[u32], len: usize) -> u64 {
        let array = self.driver.allocate(0, 4 * len).unwrap();
        let bytes = first.iter().flat_map(|word| word.to_le_bytes()).collect();
        self.driver.upload(array, bytes, self.stream).unwrap();
        array
    }

    pub(crate) fn launch(&mut self, ptx: &str, shape: Shape, array: u64) -> Result<(), Fault> {
        let kernel = self.load(0, ptx)?;
        let argument = |_, bytes: &mut [u8]| bytes.copy_from_slice(&array.to_le_bytes());
        let launch = self.driver.prepare(kernel, shape, argument)?;
        self.driver.launch(0, self.stream, launch)
    }

    pub(crate) fn read(&mut self, array: u64, len: usize) -> Result<Vec<u32>, Fault> {
        let bytes = self.driver.download(array, 4 * len, self.stream)?;
        Ok(bytes
            .as_chunks()
            .0
            .iter()
            .map(|&word| u32::from_le_bytes(word))
            .collect())
    }

    /// What the kernel makes of `words`.
    pub(crate) fn run(
        &mut self,
        ptx: &str,
        shape: Shape,
        words: &[u32],
    ) -> Result<Vec<u32>, Fault> {
        let array = self.array(words, words.len());
        self.launch(ptx, shape, array)?;
        self.read(array, words.len())
    }
}

/// What the kernel makes of a zero for each thread, which every seed must agree on.
#[track_caller]
pub(crate) fn outcome(
    items: &str,
    body: &str,
    [blocks, threads]: [u32; 2],
) -> Result<Vec<u32>, Kind> {
    let ptx = module(items, body);
    let zeros = vec![0; (blocks * threads) as usize];
    let run = |seed| {
        let outcome = Rig::new(seed).run(&ptx, Shape::new(blocks, threads), &zeros);
        outcome
            .inspect_err(|fault| println!("{fault}"))
            .map_err(|fault| fault.kind())
    };
    let first = run(0);
    (1..4).for_each(|seed| assert_eq!(run(seed), first, "with seed {seed}"));
    first
}

pub(crate) fn each(count: u32, value: impl Fn(u32) -> u32) -> Result<Vec<u32>, Kind> {
    Ok((0..count).map(value).collect())
}

/// The kind of a call's fault, if it has one.
#[track_caller]
pub(crate) fn fault_of<T>(result: Result<T, impl Into<Error>>) -> Option<Kind> {
    match result.err()?.into() {
        Error::Fault(fault) => Some(fault.kind()),
        Error::Code(code) => panic!("the call gave {code:?}"),
    }
}
