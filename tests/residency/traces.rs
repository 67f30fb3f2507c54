//! `HETACC_TRACE`, and spans for `tracing`.

use crate::support::*;
use hetacc::flow::{Pipeline, Side};
use hetacc::{Array, Device, offload};
use serde_json::Value;

const LOOP_LINE: u32 = line!() + 3;
#[offload]
fn double(x: &mut Array<f64>) {
    for value in x.iter_mut() {
        *value *= 2.0;
    }
}

const READ_LINE: u32 = line!() + 6;
fn program() {
    let mut x = Array::from(ramp(0, N));
    double(&mut x);
    double(&mut x);
    // The next line is named.
    assert_eq!(x[3], 12.0);
    Device::CPU.run(|| double(&mut Array::from([1.0])));
    let stage = |_| std::mem::forget(resident(LARGE));
    Pipeline::new(0..2)
        .stage("a \"quoted\"\nname", Side::Device, stage)
        .for_each(drop)
        .unwrap();
}

/// The spans of this category, on the processor of this name.
fn spans<'a>(trace: &'a Value, processor: &str, category: &str) -> Vec<&'a Value> {
    let events = trace["traceEvents"].as_array().unwrap();
    let is_named =
        |event: &&Value| event["name"] == "process_name" && event["args"]["name"] == processor;
    let group = &events.iter().find(is_named).expect(processor)["pid"];
    events
        .iter()
        .filter(|event| event["pid"] == *group && event["cat"] == category)
        .collect()
}

#[test]
fn the_timeline_has_calls_copies_and_kernels_in_order_with_their_lines() {
    let child = Child::of(program);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    for device in devices_with_memory() {
        let variables = [
            &strictly_on(&device)[..],
            &[("HETACC_TRACE", path.to_str().unwrap())],
        ];
        assert_eq!(child.succeeds(&variables.concat()).stderr, "");
        let trace: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        assert_eq!(trace["otherData"]["version"], 1);
        let on_device = |category| spans(&trace, &name_of(&device), category);
        let [kernels, uploads, downloads] = ["kernel", "upload", "download"].map(on_device);
        let [calls, stages] =
            ["loop", "stage"].map(|category| spans(&trace, "host threads", category));
        let name = format!("double ({}:{LOOP_LINE})", file!());
        for span in [
            calls[0],
            calls[2],
            kernels[0],
            kernels[1],
            spans(&trace, "cpu", "kernel")[0],
        ] {
            assert_eq!(span["name"], name);
        }
        assert_eq!(
            (&calls[0]["args"]["bytes"], &uploads[0]["args"]["bytes"]),
            (&(2 * ALL).into(), &ALL.into())
        );
        assert_eq!(
            downloads[0]["name"],
            format!("download x ({}:{READ_LINE})", file!())
        );
        // The last two were still queued at exit.
        assert_eq!((kernels.len(), downloads.len()), (4, 1));
        assert_eq!(
            stages
                .iter()
                .filter(|event| event["name"] == "a \"quoted\"\nname")
                .count(),
            2
        );

        let time = |span: &Value, key: &str| span[key].as_f64().unwrap();
        for pair in [uploads[0], kernels[0], kernels[1], downloads[0]].windows(2) {
            assert!(
                time(pair[0], "dur") > 0.0 && time(pair[0], "ts") < time(pair[1], "ts"),
                "{pair:?}"
            );
        }
        assert!(time(calls[0], "ts") < time(uploads[0], "ts"));
    }
}

#[test]
fn the_chunks_that_other_threads_copy_are_named_for_their_loop() {
    let child = Child::of(|| increment(&mut vec![0.0; LARGE]));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("%p.json");
    child.succeeds(&[
        ("HETACC_DEVICE", "emulated,emulated"),
        ("HETACC_TRACE", path.to_str().unwrap()),
    ]);
    let path = folder
        .path()
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    assert!(
        path.file_stem()
            .unwrap()
            .to_str()
            .unwrap()
            .parse::<u32>()
            .is_ok()
    );
    let trace: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    let copies = ["emulated0", "emulated1"]
        .map(|name| spans(&trace, name, "upload"))
        .concat();
    assert!(
        copies
            .iter()
            .all(|event| event["args"]["of"] == "increment")
    );
    let bytes = copies
        .iter()
        .map(|event| event["args"]["bytes"].as_u64().unwrap());
    assert_eq!(bytes.sum::<u64>(), (LARGE * ONE) as u64);
}

#[test]
fn a_path_that_cannot_be_written_is_named_and_the_program_goes_on() {
    let child = Child::of(program);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().to_str().unwrap();
    let stderr = child
        .succeeds(&[("HETACC_DEVICE", "emulated"), ("HETACC_TRACE", path)])
        .stderr;
    assert!(
        stderr.starts_with(&format!("hetacc: cannot write the trace to {path}")),
        "{stderr}"
    );
    assert_eq!(stderr.lines().count(), 1);
}

#[cfg(feature = "tracing")]
#[test]
fn a_subscriber_sees_each_call() {
    use std::sync::mpsc::{Sender, channel};
    use tracing::{Event, Metadata, Subscriber, field::Field, span};

    struct Listener(Sender<String>);

    impl Subscriber for Listener {
        fn new_span(&self, span: &span::Attributes<'_>) -> span::Id {
            let mut text = String::new();
            span.record(&mut |field: &Field, value: &dyn std::fmt::Debug| {
                text += &format!("{field}={value:?} ")
            });
            self.0.send(text).unwrap();
            span::Id::from_u64(1)
        }

        fn enabled(&self, metadata: &Metadata<'_>) -> bool {
            metadata.target() == "hetacc"
        }

        fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
        fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
        fn event(&self, _: &Event<'_>) {}
        fn enter(&self, _: &span::Id) {}
        fn exit(&self, _: &span::Id) {}
    }

    let child = Child::of(|| {
        let (sender, spans) = channel();
        tracing::subscriber::with_default(Listener(sender), || double(&mut Array::from([1.0])));
        let expected = format!(
            "kind=\"loop\" name=\"double\" file={:?} line={LOOP_LINE} ",
            file!()
        );
        assert_eq!(Vec::from_iter(spans.try_iter()), [expected]);
    });
    child.succeeds(&[("HETACC_DEVICE", "cpu")]);
}
