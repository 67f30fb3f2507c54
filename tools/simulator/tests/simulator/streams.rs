//! The driver's rules on streams, events, contexts and peers.

use hetacc_simulator::{Code, Driver, Error, Kind, Settings, Shape};

use crate::rig::{Rig, fault_of, module};

const INCREMENT: &str = "ld.global.u32 %r0, [own]; add.u32 %r0, %r0, 1; st.global.u32 [own], %r0;";

#[test]
fn work_in_two_streams_races_unless_an_event_or_the_host_orders_it() {
    for order in ["none", "event", "early event", "host", "apart"] {
        for seed in 0..4 {
            let mut rig = Rig::new(seed);
            let array = rig.array(&[4; 8], 8);
            let streams = &mut rig.driver.streams;
            let first = rig.stream;
            let second = streams.create(0);
            let event = streams.create_event(0, false);
            streams.wait(first).unwrap();
            streams.record(event, first).unwrap();
            rig.launch(&module("", INCREMENT), Shape::new(1, 4), array)
                .unwrap();
            let streams = &mut rig.driver.streams;
            match order {
                "event" => streams.record(event, first).unwrap(),
                "host" => streams.wait(first).unwrap(),
                _ => {}
            }
            streams.wait_in(second, event).unwrap();
            rig.stream = second;
            let read = rig.read(array + if order == "apart" { 16 } else { 12 }, 2);
            let found = rig.driver.streams.wait_for_device(0).and(read);
            let expected = match order {
                "event" | "host" => Ok(vec![5, 4]),
                "apart" => Ok(vec![4, 4]),
                _ => Err(Kind::Race),
            };
            assert_eq!(found.map_err(|fault| fault.kind()), expected, "{order}");
        }
    }
}

#[test]
fn pinned_memory_is_copied_only_when_the_host_waits() {
    let mut rig = Rig::new(0);
    let array = rig.array(&[0x0707_0707], 1);
    let mut host = [0_u8; 4];
    let memory = &raw mut host;
    let driver = &mut rig.driver;
    let address = memory.addr() as u64;
    // SAFETY: the array outlives the driver's last call, and is read only between calls.
    unsafe {
        driver.pin(memory).unwrap();
        assert_eq!(driver.pin(memory), Err(Code::HostMemoryAlreadyRegistered));
        assert_eq!(driver.is_pinned(address + 2, 4), Err(Code::InvalidValue));
        driver.copy(address, array, 4, rig.stream).unwrap();
        assert_eq!(memory.read(), [0; 4]);
        while let Err(error) = driver.streams.query(rig.stream) {
            assert!(matches!(error, Error::Code(Code::NotReady)));
        }
        assert_eq!(memory.read(), [7; 4]);
    }
    driver.copy(address, array, 4, rig.stream).unwrap();
    driver.unpin(address).unwrap();
    assert_eq!(driver.unpin(address), Err(Code::HostMemoryNotRegistered));
    assert_eq!(
        fault_of(driver.streams.wait(rig.stream)),
        Some(Kind::OutOfBounds)
    );
}

#[test]
fn a_pools_memory_is_used_only_between_its_allocation_and_its_free() {
    for (awaits_allocation, is_awaited) in [(true, true), (false, true), (true, false)] {
        let Rig { mut driver, stream } = Rig::new(0);
        let pool = driver.devices.pool(0).unwrap();
        let other = driver.streams.create(0);
        let array = driver.allocate_in(8, pool, stream).unwrap();
        let mut use_and_free = || {
            awaits_allocation
                .then(|| driver.streams.wait(stream))
                .transpose()?;
            driver.fill(array, 0, 8, other)?;
            is_awaited.then(|| driver.streams.wait(other)).transpose()?;
            driver.free_in(array, stream)?;
            driver.streams.wait_for_device(0)
        };
        assert_eq!(use_and_free().is_ok(), awaits_allocation && is_awaited);
    }
}

#[test]
fn memory_runs_out_and_is_freed_once() {
    let mut driver = Driver::new(&Settings {
        bytes: 100,
        ..Settings::default()
    });
    let array = driver.allocate(0, 60).unwrap();
    assert_eq!(driver.allocate(0, 60), Err(Code::OutOfMemory));
    assert!(driver.allocate(1, 60).is_ok());
    assert_eq!(fault_of(driver.free(array + 4)), Some(Kind::Misuse));
    assert_eq!(
        [(); 2].map(|()| fault_of(driver.free(array))),
        [None, Some(Kind::Misuse)]
    );
    assert_ne!(driver.allocate(0, 60).unwrap(), array);
}

#[test]
fn kernels_streams_and_events_stay_with_their_context() {
    let mut rig = Rig::new(0);
    let kernel = rig.load(0, &module("", "")).unwrap();
    let Rig { mut driver, stream } = rig;
    let foreign = driver.streams.create(1);
    for (device, stream, threads, is_right) in [
        (0, stream, 1024, true),
        (0, stream, 1025, false),
        (0, foreign, 1, false),
        (1, foreign, 1, false),
        (1, stream, 1, false),
    ] {
        let launch = driver.prepare(kernel, Shape::new(1, threads), |_, _| {});
        let launched = driver.launch(device, stream, launch.unwrap());
        assert_eq!(fault_of(launched), (!is_right).then_some(Kind::Misuse));
    }

    let streams = &mut driver.streams;
    let [timed, untimed, theirs] = [(0, true), (0, false), (1, true)]
        .map(|(device, is_timed)| streams.create_event(device, is_timed));
    assert_eq!(fault_of(streams.wait_in(stream, timed)), Some(Kind::Misuse));
    assert_eq!(fault_of(streams.record(theirs, stream)), Some(Kind::Misuse));
    for (event, stream) in [(timed, stream), (untimed, stream), (theirs, foreign)] {
        streams.record(event, stream).unwrap();
    }
    assert!(matches!(
        streams.elapsed(timed, timed),
        Err(Error::Code(Code::NotReady))
    ));
    streams
        .wait_in(foreign, untimed)
        .and(streams.wait(foreign))
        .unwrap();
    let faults = [timed, untimed, theirs].map(|end| fault_of(streams.elapsed(timed, end)));
    assert_eq!(faults, [None, Some(Kind::Misuse), Some(Kind::Misuse)]);
}

#[test]
fn a_kernel_reaches_only_a_peers_memory_that_it_was_given() {
    for (owner, is_enabled, is_pooled, expected) in [
        (1, true, false, None),
        (1, false, false, Some(Kind::OutOfBounds)),
        (1, true, true, Some(Kind::OutOfBounds)),
        (2, true, false, Some(Kind::OutOfBounds)),
    ] {
        let mut rig = Rig::new(0);
        let driver = &mut rig.driver;
        let [ours, theirs] = [0, owner].map(|device| driver.devices.retain(device).unwrap());
        if is_enabled {
            assert_eq!(driver.devices.enable_peer(ours, theirs).is_ok(), owner == 1);
        }
        let array = match is_pooled {
            true => driver
                .allocate_in(4, driver.devices.pool(owner).unwrap(), rig.stream)
                .unwrap(),
            false => driver.allocate(owner as usize, 4).unwrap(),
        };
        assert_eq!(
            fault_of(driver.expect_on(Some(0), array)),
            Some(Kind::Misuse)
        );
        rig.launch(
            &module("", "st.global.u32 [own], 1;"),
            Shape::new(1, 1),
            array,
        )
        .unwrap();
        assert_eq!(fault_of(rig.read(array, 1)), expected);
    }
}
